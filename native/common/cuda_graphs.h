// Marker names for CUDA graphs, which a profile and a timing run must agree on.
#pragma once
#include <cuda.h>

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

// Graphs have no names, so they are numbered in the order in which the program makes them.
class GraphNames {
public:
    void add(CUgraphExec instance, CUgraph graph) {
        bool launches = holds_kernel(graph);
        std::lock_guard lock(mutex_);
        names_[instance] = launches ? "graph:" + std::to_string(++made_) : "";
    }

    // Empty for one that only copies or fills memory.
    const char *of(CUgraphExec instance) {
        std::lock_guard lock(mutex_);
        return names_.try_emplace(instance, "graph:0").first->second.c_str();
    }

private:
    static bool holds_kernel(CUgraph graph) {
        size_t count = 0;
        cuGraphGetNodes(graph, nullptr, &count);
        std::vector<CUgraphNode> nodes(count);
        if (count) cuGraphGetNodes(graph, nodes.data(), &count);
        for (CUgraphNode node : nodes) {
            CUgraphNodeType type;
            CUgraph child;
            cuGraphNodeGetType(node, &type);
            if (type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
                return true;
            if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
                cuGraphChildGraphNodeGetGraph(node, &child) == CUDA_SUCCESS && holds_kernel(child))
                return true;
        }
        return false;
    }

    std::mutex mutex_;
    std::unordered_map<CUgraphExec, std::string> names_;
    unsigned made_ = 0;
};
