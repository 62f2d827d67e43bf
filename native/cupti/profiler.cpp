// Traces all of the device's work, and counts the instructions of some launches or of all.
//
// Nothing is counted inside a graph, where CUPTI's counting code has crashed kernels of cuBLAS and
// cuDNN. The counters are therefore off whenever a graph is made, changed or launched.
#include <chrono>
#include <cstring>
#include <mutex>
#include <unordered_set>

#include "activity.h"
#include "counter.h"
#include "schedule.h"

namespace {

double seconds_now() {
    using Clock = std::chrono::steady_clock;
    static const auto start = Clock::now();
    return std::chrono::duration<double>(Clock::now() - start).count();
}

class Profiler : public LaunchListener {
public:
    Profiler(bool in_bursts, bool branches_only)
        : in_bursts_(in_bursts),
          counter_(branches_only, [this](const Unread &launch) { note_counted(launch); }) {}

    void note_activities(const std::vector<Activity> &activities) {
        write_work(activities);
        std::lock_guard lock(schedule_mutex_);
        for (auto &[work, kernel] : activities)
            if (kernel && !slowed_.erase(work.launch))
                schedule_.note_time(kernel, work.size, work.nanoseconds);
    }

private:
    bool patches_code() const override { return true; }

    // The lock is held over the launch, so that no other thread's read can split it.
    void before_launch(const Launch &launch) override {
        mutex_.lock();
        is_slowed_ = is_counting_;
        if (wants(launch)) {
            counting([&] {
                pause_tracing();
                counter_.before(launch);
            });
        } else {
            stop_counting();
        }
        phasepoint_announce(launch.name);
        // CUPTI rewrites the kernel inside the launch, to count it or to trace it again.
        if ((is_slowed_ |= is_counting_)) launch_began_ = seconds_now();
    }

    void after_launch(const Launch &launch, bool succeeded) override {
        if (is_slowed_) charge_since(launch_began_);
        if (succeeded) {
            uint64_t slice = phasepoint_marker(PHASEPOINT_SOURCE, launch.name, launch.correlation);
            last_launch_ = launch.correlation;
            if (is_counting_) counting([&] { add(launch, slice); });
            if (finished_) finish();
        }
        mutex_.unlock();
    }

    void before_graph_changes() override {
        std::lock_guard lock(mutex_);
        stop_counting();
        graphs_changing_++;
    }

    void after_graph_changes() override {
        std::lock_guard lock(mutex_);
        graphs_changing_ -= graphs_changing_ > 0;  // a program may end a capture that never began
    }

    void before_unload() override {
        std::lock_guard lock(mutex_);
        counting([&] {
            counter_.read();
            // While its counters are off, CUPTI misses that code or a context goes. It then uses
            // what it had made for them, which hangs a later kernel or crashes the exit.
            if (!counter_.has_been_on() || graphs_changing_ || finished_) return;
            pause_tracing();
            counter_.switch_on_again();
        });
        counter_.forget_kernels();
    }

    void before_context_ends(CUcontext context) override {
        std::lock_guard lock(mutex_);
        counter_.end_context(context);
    }

    void after_stopwatch() override {
        std::scoped_lock locks(mutex_, schedule_mutex_);
        notes_.push_back({{0, WORK_STOPWATCH, last_launch_, 0, 0, 0, 0}, nullptr});
        schedule_.note_stopwatch(seconds_now() - spent_);
    }

    void finish() override {
        std::lock_guard lock(mutex_);
        counting([&] { counter_.read(); });
        write_notes();
        finish_tracing();
        counter_.end_trace();
        finished_ = true;
    }

    bool wants(const Launch &launch) {
        if (!launch.function || graphs_changing_ || gave_up_) return false;
        // An exit handler's launch comes too late for an activity record.
        if (!in_bursts_ || finished_) return true;
        std::lock_guard lock(schedule_mutex_);
        return schedule_.wants(launch.name, launch.warps, seconds_now() - spent_);
    }

    void add(const Launch &launch, uint64_t slice) {
        {
            std::lock_guard lock(schedule_mutex_);
            slowed_.insert(launch.correlation);
        }
        counter_.after(launch, slice);
        // Otherwise the program's next wait would hide what the slow kernel costs.
        if (in_bursts_) wait_for(launch.context, std::string("kernel ") + launch.name);
    }

    void note_counted(const Unread &launch) {
        notes_.push_back({{0, WORK_COUNTED, launch.correlation, 0, 0, 0, launch.warps}, nullptr});
        double instructions = 0;
        for (auto &each : launch.instructions) instructions += each.executions;
        std::lock_guard lock(schedule_mutex_);
        schedule_.note_count(launch.name, launch.warps, instructions);
    }

    void write_notes() { write_work(std::exchange(notes_, {})); }

    // CUPTI gives no counts while it traces kernels.
    void pause_tracing() {
        if (!is_counting_) set_kernel_tracing(false);
        is_counting_ = true;
    }

    void stop_counting() {
        if (!is_counting_) return;
        counting([&] {
            counter_.read();
            switch_off();
        });
    }

    void switch_off() {
        counter_.switch_off();
        set_kernel_tracing(true);
        is_counting_ = false;
        write_notes();
        std::lock_guard lock(schedule_mutex_);
        schedule_.end_burst();
    }

    // Charges the schedule for the work. If that fails, bursts go on by name and shape alone.
    template <typename Work>
    void counting(Work work) {
        double began = seconds_now();
        try {
            work();
        } catch (const std::runtime_error &error) {
            if (!in_bursts_) throw;
            phasepoint_append(".uncounted", error.what(), strlen(error.what()));
            gave_up_ = true;
            switch_off();
        }
        charge_since(began);
    }

    void charge_since(double began) {
        double took = seconds_now() - began;
        spent_ += took;
        std::lock_guard lock(schedule_mutex_);
        schedule_.pay(took);
    }

    const bool in_bursts_;
    std::recursive_mutex mutex_;
    LaunchCounter counter_;
    std::vector<Activity> notes_;
    uint32_t last_launch_ = 0;
    unsigned graphs_changing_ = 0;
    double spent_ = 0, launch_began_ = 0;
    bool is_counting_ = false, is_slowed_ = false, gave_up_ = false, finished_ = false;

    // CUPTI's own thread takes this lock, so it is never held over a call to CUPTI.
    std::mutex schedule_mutex_;
    Schedule schedule_;
    std::unordered_set<uint32_t> slowed_;
};

Profiler *profiler;

}  // namespace

PHASEPOINT_EXPORT int InitializeInjection() {
    if (!phasepoint_token()) return 1;
    or_fail([] {
        std::string_view counts = getenv("PHASEPOINT_GPU_COUNTS") ?: "";
        // A later release's silent zeros would pass for kernels without branches.
        if (counts == "branches" && loaded_cupti_version() > CUPTI_12_9_79)
            phasepoint_fail("gpu_counts: branches needs CUPTI 12.9. Remove tools.cupti from the config.");
        listen(profiler = new Profiler(counts == "bursts", counts == "branches"));
        trace_kernels([](const std::vector<Activity> &found) { profiler->note_activities(found); });
        trace_copies();
    });
    return 1;
}
