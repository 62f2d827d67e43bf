// A GPU vector for each launch that it is told of.
//
// Reading the counters needs an idle device and costs far more than a launch. But counters belong
// to code, so launches that share no code can be read together and still be told apart. A kernel's
// first launch is read alone, which shows the functions that it runs; after that the counters are
// read only when a launch is about to reuse a function that has unread counts.
//
// CUPTI's counting costs an atomic addition for each instruction that it watches. Watching only
// the branches gives coarser vectors sooner.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <utility>

#include "../common/gpu_trace.h"
#include "sass.h"

// A cubin's checksum and a name. CUPTI's function index is the same for all functions of a cubin.
using FunctionKey = std::pair<uint32_t, std::string>;
using KernelKey = std::pair<CUfunction, std::string>;
using Footprint = std::set<FunctionKey>;

struct Unread {
    std::string name;
    uint64_t slice, warps;
    uint32_t correlation;
    Footprint *footprint;
    std::vector<GpuTrace::Instruction> instructions;
};

struct CurrentContext {
    explicit CurrentContext(CUcontext context) { cuCtxPushCurrent(context); }
    ~CurrentContext() { cuCtxPopCurrent(nullptr); }
};

inline void wait_for(CUcontext context, const std::string &what) {
    CurrentContext current(context);
    if (CUresult result = cuCtxSynchronize()) {
        const char *reason = "unknown error";
        cuGetErrorName(result, &reason);
        phasepoint_fail("waiting for %s gave %s", what.c_str(), reason);
    }
}

class LaunchCounter {
public:
    LaunchCounter(bool branches_only, std::function<void(const Unread &)> on_counted)
        : branches_only_(branches_only),
          on_counted_(on_counted),
          counters_(branches_only ? "smsp__sass_inst_executed_op_branch" : "smsp__sass_inst_executed") {}

    void before(const Launch &launch) {
        if (launch.context != context_ || must_be_alone(launch) || reuses_unread_code(launch)) read();
        context_ = launch.context;
        if (counters_.is_enabled(context_)) return;
        wait_for(context_, std::string("the kernels before ") + launch.name);
        counters_.enable(context_);
        used_contexts_.insert(context_);
    }

    void after(const Launch &launch, uint64_t slice) {
        bool alone = must_be_alone(launch);
        Footprint &footprint = footprints_[key_of(launch)];
        for (auto &function : footprint) owners_[function] = unread_.size();
        unread_.push_back({launch.name, slice, launch.warps, launch.correlation, &footprint, {}});
        if (alone) read();
    }

    void read() {
        if (unread_.empty()) return;
        wait_for(context_, "kernel " + unread_.back().name);
        CurrentContext current(context_);
        try {
            collect();
        } catch (const std::runtime_error &) {
            forget_unread();
            throw;
        }
        forget_unread();
    }

    // Kernels run at full speed again. Read first.
    void switch_off() { counters_.disable_all(); }
    bool has_been_on() const { return !used_contexts_.empty(); }

    void switch_on_again() {
        for (CUcontext context : used_contexts_) {
            if (counters_.is_enabled(context)) continue;
            CurrentContext current(context);
            counters_.enable(context);
        }
    }

    void end_context(CUcontext context) {
        counters_.disable(context);
        used_contexts_.erase(context);
    }

    // Handles may be reused for other code. Read first.
    void forget_kernels() { footprints_.clear(); }
    void end_trace() { trace_.end(); }

private:
    static KernelKey key_of(const Launch &launch) { return {launch.function, launch.name}; }

    bool must_be_alone(const Launch &launch) {
        return read_every_launch_ || !footprints_.count(key_of(launch));
    }

    bool reuses_unread_code(const Launch &launch) {
        for (auto &function : footprints_.at(key_of(launch)))
            if (owners_.count(function)) return true;
        // A kernel that has passed no branch yet has no footprint.
        return std::any_of(unread_.begin(), unread_.end(),
                           [&](const Unread &other) { return other.name == launch.name; });
    }

    // A function outside every footprint is a kernel with its first branch, or else a callee that
    // had not run before, which lies in its caller's cubin.
    std::set<size_t> possible_owners(const FunctionKey &function) const {
        for (size_t owner = 0; owner < unread_.size(); owner++)
            if (unread_[owner].name == function.second) return {owner};
        std::set<size_t> candidates;
        for (auto &[known, owner] : owners_)
            if (known.first == function.first) candidates.insert(owner);
        return candidates;
    }

    Unread &owner_of(const FunctionKey &function) {
        if (unread_.size() == 1) {
            unread_[0].footprint->insert(function);
            return unread_[0];
        }
        if (!owners_.count(function)) {
            std::set<size_t> candidates = possible_owners(function);
            if (candidates.size() != 1)
                throw std::runtime_error("cannot tell which launch ran " + function.second +
                                         ". Set PHASEPOINT_READ_EVERY_LAUNCH=1 in the workload's environment.");
            owners_[function] = *candidates.begin();
            unread_[owners_[function]].footprint->insert(function);
        }
        return unread_[owners_[function]];
    }

    uint32_t number_in_trace(const FunctionKey &function) {
        auto [found, is_new] = numbers_.try_emplace(function);
        if (is_new) {
            char module[32];
            snprintf(module, sizeof module, "cubin-%08x", function.first);
            found->second = trace_.add_function(module, function.second);
        }
        return found->second;
    }

    // The launch itself counts as a branch to the kernel, which may have no other.
    void add_entry(Unread &launch) {
        auto [found, is_new] = entries_.try_emplace(launch.name);
        if (is_new) found->second = trace_.add_function("launch", launch.name);
        launch.instructions.push_back({found->second, 0, launch.warps});
    }

    void collect() {
        FunctionKey function;
        Unread *owner = nullptr;
        uint32_t number = 0;
        counters_.read(context_, [&](const CUpti_SassMetrics_Data &record, uint64_t executions) {
            const char *name = record.functionName ? record.functionName : "";
            if (!owner || record.cubinCrc != function.first || function.second != name) {
                function = {record.cubinCrc, name};
                owner = &owner_of(function);
                number = number_in_trace(function);
            }
            owner->instructions.push_back({number, record.pcOffset, executions});
        });
        for (Unread &launch : unread_) {
            if (branches_only_) add_entry(launch);
            if (launch.instructions.empty())
                throw std::runtime_error("CUPTI counted no instructions for " + launch.name +
                                         ". CUPTI 13.0 and 13.4 do this; use 12.9 (remove "
                                         "tools.cupti from the config).");
            trace_.write_slice(launch.slice, launch.instructions);
            on_counted_(launch);
        }
    }

    void forget_unread() {
        unread_.clear();
        owners_.clear();
    }

    const bool branches_only_;
    const bool read_every_launch_ = getenv("PHASEPOINT_READ_EVERY_LAUNCH");
    std::function<void(const Unread &)> on_counted_;
    SassCounters counters_;
    GpuTrace trace_;
    CUcontext context_ = nullptr;  // of the unread launches
    std::set<CUcontext> used_contexts_;
    std::vector<Unread> unread_;
    std::map<FunctionKey, size_t> owners_;  // indexes of unread_
    std::map<KernelKey, Footprint> footprints_;
    std::map<FunctionKey, uint32_t> numbers_;
    std::map<std::string, uint32_t> entries_;
};
