// A GPU vector for every launch.
//
// Reading the counters needs an idle device and costs far more than a launch. But counters belong
// to code, so launches that share no code can be read together and still be told apart. A kernel's
// first launch is read alone, which shows the functions that it runs; after that the counters are
// read only when a launch is about to reuse a function that has unread counts.
//
// CUPTI's counting costs an atomic addition for each instruction that it watches. Watching only
// the branches gives coarser vectors sooner.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "../common/gpu_trace.h"
#include "sass.h"

namespace {

// A cubin's checksum and a name. CUPTI's function index is the same for all functions of a cubin.
using FunctionKey = std::pair<uint32_t, std::string>;
using KernelKey = std::pair<CUfunction, std::string>;
using Footprint = std::set<FunctionKey>;

struct Unread {
    std::string name;
    uint64_t slice, warps;
    Footprint *footprint;
    std::vector<GpuTrace::Instruction> instructions;
};

class Profiler : public LaunchListener {
public:
    explicit Profiler(bool branches_only)
        : branches_only_(branches_only),
          counters_(branches_only ? "smsp__sass_inst_executed_op_branch" : "smsp__sass_inst_executed") {}

private:
    // The lock is held over the launch, so that no other thread's read can split it.
    void before_launch(const Launch &launch) override {
        mutex_.lock();
        if (launch.context != context_ || must_be_alone(launch) || reuses_unread_code(launch))
            read_counters();
        context_ = launch.context;
        if (!counters_.is_enabled(context_)) counters_.enable(context_);
        phasepoint_announce(launch.name);
    }

    void after_launch(const Launch &launch, bool succeeded) override {
        if (succeeded) {
            bool alone = must_be_alone(launch);
            uint64_t slice = phasepoint_marker(PHASEPOINT_SOURCE, launch.name, launch.correlation);
            Footprint &footprint = footprints_[key_of(launch)];
            for (auto &function : footprint) owners_[function] = unread_.size();
            unread_.push_back({launch.name, slice, launch.warps, &footprint, {}});
            if (alone) read_counters();
            if (finished_) trace_.end();
        }
        mutex_.unlock();
    }

    void before_unload() override {
        std::lock_guard lock(mutex_);
        read_counters();
        footprints_.clear();  // handles may be reused for other code
    }

    void before_context_ends(CUcontext context) override {
        std::lock_guard lock(mutex_);
        counters_.disable(context);
    }

    void finish() override {
        std::lock_guard lock(mutex_);
        read_counters();
        trace_.end();
        finished_ = true;
    }

    static KernelKey key_of(const Launch &launch) { return {launch.function, launch.name}; }

    // A graph can be updated to run other kernels, so its footprint is not to be trusted.
    bool must_be_alone(const Launch &launch) {
        return read_every_launch_ || finished_ || !launch.function ||
               !footprints_.count(key_of(launch));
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
                phasepoint_fail("cannot tell which launch ran %s. Set PHASEPOINT_READ_EVERY_LAUNCH=1 "
                                "in the workload's environment.", function.second.c_str());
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

    void read_counters() {
        if (unread_.empty()) return;
        cuCtxPushCurrent(context_);
        if (CUresult result = cuCtxSynchronize()) {
            const char *reason = "unknown error";
            cuGetErrorName(result, &reason);
            phasepoint_fail("waiting for kernel %s gave %s", unread_.back().name.c_str(), reason);
        }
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
        cuCtxPopCurrent(nullptr);
        for (Unread &launch : unread_) {
            if (branches_only_) add_entry(launch);
            if (launch.instructions.empty())
                phasepoint_fail("CUPTI counted no instructions for %s in slice %lu. CUPTI 13.0 and "
                                "13.4 do this; use 12.9 (remove tools.cupti from the config).",
                                launch.name.c_str(), launch.slice);
            trace_.write_slice(launch.slice, launch.instructions);
        }
        unread_.clear();
        owners_.clear();
    }

    const bool branches_only_;
    const bool read_every_launch_ = getenv("PHASEPOINT_READ_EVERY_LAUNCH");
    std::recursive_mutex mutex_;
    SassCounters counters_;
    GpuTrace trace_;
    CUcontext context_ = nullptr;  // of the unread launches
    std::vector<Unread> unread_;
    std::map<FunctionKey, size_t> owners_;  // indexes of unread_
    std::map<KernelKey, Footprint> footprints_;
    std::map<FunctionKey, uint32_t> numbers_;
    std::map<std::string, uint32_t> entries_;
    bool finished_ = false;
};

}  // namespace

PHASEPOINT_EXPORT int InitializeInjection() {
    if (!phasepoint_token()) return 1;
    bool branches_only = getenv("PHASEPOINT_BRANCHES_ONLY");
    // A later release's silent zeros would pass for kernels without branches.
    if (branches_only && loaded_cupti_version() > CUPTI_12_9_79)
        phasepoint_fail("gpu_counts: branches needs CUPTI 12.9. Remove tools.cupti from the config.");
    listen(new Profiler(branches_only));
    return 1;
}
