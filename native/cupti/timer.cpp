// Stamps each launch on the host and takes kernel durations from CUPTI's activity records.
// Nothing synchronises before the end, so kernels overlap as they do without us.
#include "launches.h"

#include <cupti_activity.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <unordered_set>

#include "../markers/markers.h"

namespace {

constexpr size_t BUFFER_BYTES = 8 << 20;

void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = static_cast<uint8_t *>(malloc(BUFFER_BYTES));
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

// A graph's time is the sum of its kernels', so a lost record would shorten it unnoticed.
void refuse_lost_records(size_t lost) {
    if (lost)
        phasepoint_fail("CUPTI lost the times of %zu kernels, for want of host or device memory. "
                        "Free some, and time the run again.", lost);
}

void check_for_dropped_records() {
    size_t dropped = 0;
    cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
    refuse_lost_records(dropped);
}

void CUPTIAPI read_buffer(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t filled) {
    size_t untimed = 0;
    CUpti_Activity *record = nullptr;
    while (cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS) {
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
        auto &kernel = *reinterpret_cast<CUpti_ActivityKernel9 *>(record);
        // A launch left without a time is refused when the run is matched to the profile.
        if (kernel.start && kernel.end > kernel.start)
            phasepoint_kernel_time(kernel.correlationId, kernel.end - kernel.start);
        else if (kernel.graphId && !kernel.end)
            untimed++;
    }
    free(buffer);
    refuse_lost_records(untimed);
    check_for_dropped_records();
}

class Timer : public LaunchListener {
    void after_launch(const Launch &launch, bool succeeded) override {
        if (!succeeded) return;
        {
            std::lock_guard lock(mutex_);
            contexts_.insert(launch.context);
        }
        phasepoint_marker(PHASEPOINT_SOURCE, launch.name, launch.correlation);
    }

    void before_context_ends(CUcontext context) override {
        std::lock_guard lock(mutex_);
        contexts_.erase(context);
    }

    void finish() override {
        if (finished_.exchange(true)) return;
        std::unique_lock lock(mutex_);
        auto contexts = contexts_;
        lock.unlock();
        for (CUcontext context : contexts) {
            if (cuCtxPushCurrent(context) != CUDA_SUCCESS) continue;
            cuCtxSynchronize();
            cuCtxPopCurrent(nullptr);
        }
        cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        check_for_dropped_records();
    }

    std::mutex mutex_;
    std::unordered_set<CUcontext> contexts_;
    std::atomic<bool> finished_{false};
};

}  // namespace

PHASEPOINT_EXPORT int InitializeInjection() {
    if (!phasepoint_token()) return 1;
    listen(new Timer);
    CHECK(cuptiActivityRegisterCallbacks(give_buffer, read_buffer));
    CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    return 1;
}
