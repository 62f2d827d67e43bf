// CUPTI's SASS metrics: how many warps executed each machine instruction since the last read.
#pragma once
#include "launches.h"

#include <cupti_sass_metrics.h>
#include <cupti_target.h>
#include <cupti_version.h>

#include <cstdlib>
#include <set>
#include <vector>

#define PARAMETERS(type, name) \
    type name{};               \
    name.structSize = type##_STRUCT_SIZE

constexpr uint32_t CUPTI_12_9_79 = 28;

inline uint32_t loaded_cupti_version() {
    uint32_t version = 0;
    CHECK(cuptiGetVersion(&version));
    return version;
}

class SassCounters {
public:
    explicit SassCounters(const char *metric) : metric_(metric) {}

    bool is_enabled(CUcontext context) const { return contexts_.count(context); }

    // The context must be the current one.
    void enable(CUcontext context) {
        CUdevice device = 0;
        cuCtxGetDevice(&device);
        // A second SetConfig gives OUT_OF_MEMORY, even after UnsetConfig.
        if (devices_.insert(device).second) configure(device);
        PARAMETERS(CUpti_SassMetricsEnable_Params, enable);
        enable.ctx = context;
        enable.enableLazyPatching = 1;
        CHECK(cuptiSassMetricsEnable(&enable));
        contexts_.insert(context);
    }

    void disable(CUcontext context) {
        PARAMETERS(CUpti_SassMetricsDisable_Params, disable);
        disable.ctx = context;
        if (contexts_.erase(context)) cuptiSassMetricsDisable(&disable);
    }

    void disable_all() {
        while (!contexts_.empty()) disable(*contexts_.begin());
    }

    // Calls visit(record, executions) for each instruction that ran, and zeroes the counters.
    template <typename Visit>
    void read(CUcontext context, Visit visit) {
        PARAMETERS(CUpti_SassMetricsGetDataProperties_Params, size);
        size.ctx = context;
        CHECK(cuptiSassMetricsGetDataProperties(&size));
        size_t count = size.numOfPatchedInstructionRecords, instances = size.numOfInstances;
        if (!count || !instances) return;
        records_.resize(count);
        values_.assign(count * instances, {});
        for (size_t index = 0; index < count; index++) {
            records_[index].structSize = sizeof(CUpti_SassMetrics_Data);
            records_[index].pInstanceValues = &values_[index * instances];
        }
        PARAMETERS(CUpti_SassMetricsFlushData_Params, flush);
        flush.ctx = context;
        flush.numOfPatchedInstructionRecords = count;
        flush.numOfInstances = instances;
        flush.pMetricsData = records_.data();
        CHECK(cuptiSassMetricsFlushData(&flush));
        for (size_t index = 0; index < count; index++) {
            uint64_t executions = 0;
            for (size_t instance = 0; instance < instances; instance++)
                executions += values_[index * instances + instance].value;
            if (executions) visit(records_[index], executions);
            if (names_are_ours_) free(const_cast<char *>(records_[index].functionName));
            records_[index].functionName = nullptr;
        }
    }

private:
    void configure(CUdevice device) {
        PARAMETERS(CUpti_Profiler_Initialize_Params, initialize);
        CHECK(cuptiProfilerInitialize(&initialize));
        PARAMETERS(CUpti_Device_GetChipName_Params, chip);
        chip.deviceIndex = device;
        CHECK(cuptiDeviceGetChipName(&chip));
        PARAMETERS(CUpti_SassMetrics_GetProperties_Params, properties);
        properties.pChipName = chip.pChipName;
        properties.pMetricName = metric_;
        CHECK(cuptiSassMetricsGetProperties(&properties));
        CUpti_SassMetrics_Config metric{properties.metric.metricId,
                                        CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU};
        PARAMETERS(CUpti_SassMetricsSetConfig_Params, config);
        config.numOfMetricConfig = 1;
        config.pConfigs = &metric;
        config.deviceIndex = device;
        CHECK(cuptiSassMetricsSetConfig(&config));
    }

    const char *const metric_;
    // This release allocates a name for each record and never frees it: a megabyte for each step of
    // GROMACS. The documentation does not say who owns the names, so other releases keep theirs.
    const bool names_are_ours_ = loaded_cupti_version() == CUPTI_12_9_79;
    std::set<CUdevice> devices_;
    std::set<CUcontext> contexts_;
    std::vector<CUpti_SassMetrics_Data> records_;
    std::vector<CUpti_SassMetrics_InstanceValue> values_;
};
