// Stamps each launch on the host and takes kernel durations from CUPTI's activity records.
// Nothing synchronises before the end, so kernels overlap as they do without us.
#include "../common/stamps.h"
#include "activity.h"
#include "launches.h"

namespace {

void keep_times(const std::vector<Activity> &activities) {
    std::vector<KernelTime> times;
    std::vector<Activity> in_graphs;
    for (const Activity &each : activities) {
        times.push_back({each.work.launch, each.work.nanoseconds});
        if (each.work.node) in_graphs.push_back(each);
    }
    // The launching thread shares a lock with phasepoint_kernel_time, so it is not called for each.
    phasepoint_append(".kernels", times.data(), times.size() * sizeof(KernelTime));
    write_work(in_graphs);
}

class Timer : public LaunchListener {
    void after_launch(const Launch &launch, bool succeeded) override {
        if (succeeded) phasepoint_marker(PHASEPOINT_SOURCE, launch.name, launch.correlation);
    }

    void finish() override { finish_tracing(); }
};

}  // namespace

PHASEPOINT_EXPORT int InitializeInjection() {
    if (phasepoint_token())
        or_fail([] {
            listen(new Timer);
            trace_kernels(keep_times);
        });
    return 1;
}
