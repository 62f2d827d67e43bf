// Samples where perf_event_open is forbidden, by stopping each running thread for a moment.
// A timer's signal would not do: programs block signals, handle them, or are linked statically.
#pragma once
#include "samples.h"
#include "tracee.h"

class PtraceSampler {
public:
    static constexpr uint64_t PERIOD_NS = MILLISECOND / 2;

    void interrupt_running() {
        uint64_t now = now_ns();
        uint32_t weight = std::min(now - asked_ns_, 8 * PERIOD_NS);
        asked_ns_ = now;
        for (auto &[id, thread] : threads) {
            if (thread.sample_weight || thread.awaited || !is_running(id, thread)) continue;
            thread.sample_weight = weight;
            trace(PTRACE_INTERRUPT, id);
        }
    }

    void take(Samples &samples, pid_t id, const Thread &thread, const Registers &r, uint32_t weight) {
        if (long(r.orig_rax) >= 0) return;  // in a system call
        uint64_t now = now_ns(), &read_ns = read_ns_[thread.process];
        CodeMap &code = samples.code[thread.process];
        // A library may have been unloaded, and another loaded in its place.
        if (!code.find(r.rip) || now - read_ns > 200 * MILLISECOND) {
            code = {}, read_ns = now;
            for (const Mapping &m : read_mappings(id))
                if (m.is_code) code.add(m.end, {m.start, m.file_offset, samples.module(m.path)});
            if (!code.find(r.rip)) code.add((r.rip | (PAGE - 1)) + 1, {r.rip & -PAGE, 0, 0});
        }
        samples.add(now, thread.process, id, r.rip, weight);
    }

private:
    uint64_t asked_ns_ = now_ns();
    std::map<pid_t, uint64_t> read_ns_;
};
