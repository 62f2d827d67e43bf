// The records of a file of a device's work (docs/formats.md).
#pragma once
#include <cstdint>

enum WorkKind : uint8_t { WORK_KERNEL = 1, WORK_COUNTED, WORK_COPY, WORK_FILL, WORK_STOPWATCH };

struct DeviceWork {
    uint32_t name : 24, kind : 8;
    uint32_t launch;
    uint64_t node;  // 0 outside a graph
    uint64_t start, nanoseconds;
    uint64_t size;  // a kernel's warps, or else bytes
};

static_assert(sizeof(DeviceWork) == 40);
