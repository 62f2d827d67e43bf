#include "activity.h"

#include "launches.h"

#include <cupti_activity.h>

#include <cstdlib>

namespace {

constexpr size_t BUFFER_BYTES = 1 << 20;

ActivityReader reader;

void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = static_cast<uint8_t *>(malloc(BUFFER_BYTES));
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

// Only these records show a graph's kernels, so a lost one would go unnoticed.
void refuse_lost_records(size_t lost) {
    if (lost)
        phasepoint_fail("CUPTI lost the times of %zu kernels, for want of host or device memory. "
                        "Free some, and run the program again.", lost);
}

void check_for_dropped_records() {
    size_t dropped = 0;
    cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
    refuse_lost_records(dropped);
}

template <typename Record>
DeviceWork work_of(const Record &record, WorkKind kind, uint64_t size) {
    uint64_t lasted = record.start && record.end > record.start ? record.end - record.start : 0;
    return {0, kind, record.correlationId, record.graphNodeId, record.start, lasted, size};
}

template <typename Record>
Activity transfer(const CUpti_Activity *record, WorkKind kind) {
    auto &own = *reinterpret_cast<const Record *>(record);
    return {work_of(own, kind, own.bytes), nullptr};
}

void CUPTIAPI read_buffer(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t filled) {
    std::vector<Activity> found;
    size_t untimed = 0;
    CUpti_Activity *record = nullptr;
    while (cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS) {
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
            auto &kernel = *reinterpret_cast<CUpti_ActivityKernel9 *>(record);
            uint64_t warps = warps_in(kernel.gridX, kernel.gridY, kernel.gridZ,
                                      kernel.blockX * kernel.blockY * kernel.blockZ);
            DeviceWork work = work_of(kernel, WORK_KERNEL, warps);
            // A launch that is left without a time is refused when the traces are read.
            if (work.nanoseconds) found.push_back({work, kernel.name ? kernel.name : UNNAMED_KERNEL});
            untimed += kernel.graphId && !kernel.end;
        } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
            found.push_back(transfer<CUpti_ActivityMemcpy6>(record, WORK_COPY));
        } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
            found.push_back(transfer<CUpti_ActivityMemcpyPtoP4>(record, WORK_COPY));
        } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
            found.push_back(transfer<CUpti_ActivityMemset4>(record, WORK_FILL));
        }
    }
    reader(found);
    free(buffer);
    refuse_lost_records(untimed);
    check_for_dropped_records();
}

}  // namespace

void trace_kernels(ActivityReader new_reader) {
    reader = new_reader;
    CHECK(cuptiActivityRegisterCallbacks(give_buffer, read_buffer));
    set_kernel_tracing(true);
}

void trace_copies() {
    for (auto kind : {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET})
        CHECK(cuptiActivityEnable(kind));
}

void set_kernel_tracing(bool on) {
    CHECK((on ? cuptiActivityEnable : cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

void finish_tracing() {
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    check_for_dropped_records();
}

void write_work(const std::vector<Activity> &activities) {
    std::vector<DeviceWork> records;
    records.reserve(activities.size());
    for (auto &[work, kernel] : activities) {
        records.push_back(work);
        // The stamp of any other launch has its name.
        if (kernel && work.node) records.back().name = phasepoint_name(kernel);
    }
    if (!records.empty()) phasepoint_append(".device", records.data(), records.size() * sizeof(DeviceWork));
}
