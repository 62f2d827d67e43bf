// Launches through OpenCL or SYCL, whose devices give times but no instruction counts.
#pragma once
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <deque>
#include <mutex>

#include "gpu_trace.h"

struct LaunchShape {
    unsigned dimensions;
    const size_t *global, *local;  // local may be null
};

// `Api` has an Event type and these static functions of one: has_ended, wait, nanoseconds (0 if
// it failed), and release.
template <typename Api>
class PortableLaunches {
public:
    using Event = typename Api::Event;

    // Made at the first launch, and never destroyed.
    static PortableLaunches &get() {
        static auto *launches = new PortableLaunches;
        return *launches;
    }

    // Takes over one reference to the event. With `runs_on_host` a profile waits for the kernel,
    // so that the CPU's profiler counts its instructions in its own slice.
    void add(PhasepointSource source, const std::string &kernel, LaunchShape shape, Event event,
             bool runs_on_host) {
        uint32_t launch = ++launches_;
        if (trace_ && runs_on_host) {
            phasepoint_announce(kernel.c_str());
            Api::wait(event);
        }
        std::lock_guard lock(mutex_);
        // Before the marker, since a run may be told to stop there.
        pending_.push_back({launch, event});
        uint64_t slice = phasepoint_marker(source, kernel.c_str(), launch);
        if (trace_ && !finished_) write_vector(slice, kernel, shape);
        collect(LEFT_ALONE);
    }

    // Takes the times of the oldest launches, as far as they have ended. Never waits.
    void collect(size_t keep) {
        std::lock_guard lock(mutex_);
        while (pending_.size() > keep && Api::has_ended(pending_.front().event)) take_oldest();
    }

private:
    // Some drivers flush a queue when asked about an event that is still in it.
    static constexpr size_t LEFT_ALONE = 64;

    struct Pending {
        uint32_t launch;
        Event event;
    };

    PortableLaunches() : trace_(getenv("PHASEPOINT_SHAPES") ? new GpuTrace : nullptr) {
        // Registered this late so that it runs before the runtime's own handlers tear it down.
        atexit([] { get().finish(); });
        phasepoint_at_finish([] { get().finish(); });
    }

    void finish() {
        if (getpid() != pid_) return;  // a forked child inherits the handler, but not the device
        std::lock_guard lock(mutex_);
        if (finished_) return;
        finished_ = true;
        while (!pending_.empty()) {
            Api::wait(pending_.front().event);
            take_oldest();
        }
        if (trace_) trace_->end();
    }

    void take_oldest() {
        auto [launch, event] = pending_.front();
        pending_.pop_front();
        phasepoint_kernel_time(launch, Api::nanoseconds(event));
        Api::release(event);
    }

    // One entry: the work-items, under the kernel and its shape. Global sizes are rounded up to a
    // power of two there, so that launches of nearly equal size look alike.
    void write_vector(uint64_t slice, const std::string &kernel, LaunchShape shape) {
        std::string global, local;
        uint64_t work_items = 1;
        for (unsigned axis = 0; axis < shape.dimensions; axis++) {
            uint64_t size = shape.global ? shape.global[axis] : 0, rounded = 1;
            while (rounded < size) rounded *= 2;
            work_items *= size;
            global += (axis ? "x" : "global ") + std::to_string(rounded);
            if (shape.local) local += (axis ? "x" : " local ") + std::to_string(shape.local[axis]);
        }
        auto [found, is_new] = functions_.try_emplace({kernel, global + local});
        if (is_new) found->second = trace_->add_function(global + local, kernel);
        std::vector<GpuTrace::Instruction> entry{{found->second, 0, work_items ? work_items : 1}};
        trace_->write_slice(slice, entry);
    }

    const pid_t pid_ = getpid();
    GpuTrace *const trace_;  // null in a timing run
    std::atomic<uint32_t> launches_{0};
    std::recursive_mutex mutex_;
    std::deque<Pending> pending_;
    std::map<std::pair<std::string, std::string>, uint32_t> functions_;
    bool finished_ = false;
};
