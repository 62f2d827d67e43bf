// Marker names for CUDA graphs, which all runs of a program must agree on.
#pragma once
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "cuda_driver.h"

// Graphs have no names, so they are numbered in the order in which the program makes them.
class GraphNames {
public:
    void add(CudaHandle instance, CudaHandle graph) {
        bool launches = holds_kernel(graph);
        std::lock_guard lock(mutex_);
        names_[instance] = launches ? "graph:" + std::to_string(++made_) : "";
    }

    // Empty for one that only copies or fills memory.
    const char *of(CudaHandle instance) {
        std::lock_guard lock(mutex_);
        return names_.try_emplace(instance, "graph:0").first->second.c_str();
    }

private:
    enum NodeType : int { NO_NODE = -1, KERNEL = 0, CHILD_GRAPH = 4, CONDITIONAL = 13 };

    static bool holds_kernel(CudaHandle graph) {
        size_t count = 0;
        call_driver("cuGraphGetNodes", graph, static_cast<CudaHandle *>(nullptr), &count);
        std::vector<CudaHandle> nodes(count);
        if (count) call_driver("cuGraphGetNodes", graph, nodes.data(), &count);
        for (CudaHandle node : nodes) {
            NodeType type = NO_NODE;
            CudaHandle child;
            call_driver("cuGraphNodeGetType", node, &type);
            if (type == KERNEL || type == CONDITIONAL) return true;
            if (type == CHILD_GRAPH && !call_driver("cuGraphChildGraphNodeGetGraph", node, &child) &&
                holds_kernel(child))
                return true;
        }
        return false;
    }

    std::mutex mutex_;
    std::unordered_map<CudaHandle, std::string> names_;
    unsigned made_ = 0;
};
