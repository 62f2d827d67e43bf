// What the device ran and for how long, from CUPTI's activity records. It waits for nothing.
#pragma once
#include <vector>

#include "../common/device_work.h"

struct Activity {
    DeviceWork work;  // without its name's number
    const char *kernel;  // null for a copy or a fill
};

// Called on a thread of CUPTI's, some time after the work.
using ActivityReader = void (*)(const std::vector<Activity> &);

void trace_kernels(ActivityReader reader);
void trace_copies();
void set_kernel_tracing(bool on);
// Hands over all that is left. The device must be idle.
void finish_tracing();

// Appends to the process's file of device work.
void write_work(const std::vector<Activity> &activities);
