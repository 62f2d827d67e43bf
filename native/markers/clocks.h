// The clocks that stamp a marker.
#pragma once
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#include "../common/stamps.h"

class Clocks {
public:
    // Cycles are those of the calling thread in user mode, and stay 0 without a counter.
    void count_cycles() {
        perf_event_attr event{};
        event.size = sizeof event;
        event.type = PERF_TYPE_HARDWARE;
        event.config = PERF_COUNT_HW_CPU_CYCLES;
        event.exclude_kernel = event.exclude_hv = 1;
        // An unpinned counter may be multiplexed, and then undercounts without a word.
        event.pinned = 1;
        counter_ = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    }

    Times now() const {
        timespec time;
        clock_gettime(CLOCK_MONOTONIC, &time);
        Times times{uint64_t(time.tv_sec) * 1000000000 + time.tv_nsec, __rdtsc(), 0};
        if (counter_ >= 0 && read(counter_, &times.cycles, sizeof times.cycles) <= 0)
            times.cycles = 0;
        return times;
    }

private:
    int counter_ = -1;
};
