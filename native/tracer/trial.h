// A trial of many sites: notes how their counts grow, and drops each that runs too often.
#pragma once
#include "probes.h"

class Trial {
public:
    static constexpr uint64_t PERIOD_NS = MILLISECOND;

    explicit Trial(Probes &probes) : probes_(probes), states_(probes.sites.size()) {
        file_.put("PPTRIAL", 8);
        file_.put(uint64_t(1));
        file_.put(Record{TIME, looked_ns_});
    }

    void look(bool ended) {
        uint64_t now = now_ns();
        // The file grows with the logarithm of the run's length.
        bool notes = ended || now - noted_ns_ >= (now - started_ns_) / 2048;
        std::vector<size_t> hot;
        for (size_t number = 0; number < states_.size(); number++) {
            if (probes_.sites[number].dropped) continue;
            State &state = states_[number];
            uint64_t count = probes_.shared->sites[number].count;
            state.excess += int64_t(count - state.seen) - int64_t((now - looked_ns_) / LEAST_NS_APART);
            state.excess = std::max(state.excess, 0L), state.seen = count;
            if (state.excess > LONGEST_BURST) {
                probes_.sites[number].dropped = true;
                hot.push_back(number), dropped_.push_back(number);
                file_.put(Record{uint32_t(number), DROPPED});
            } else if (notes && count != state.noted) {
                file_.put(Record{uint32_t(number), state.noted = count});
            }
        }
        if (notes) file_.put(Record{TIME, noted_ns_ = now});
        looked_ns_ = now;
        if (ended) return file_.flush();
        if (hot.empty()) return;
        hold_threads();
        std::map<pid_t, pid_t> thread_of;
        for (auto &[id, thread] : threads) thread_of[thread.process] = id;
        for (auto [process, id] : thread_of) probes_.detach(id, hot);
    }

    // Before a forked process runs, since it may have missed the last sites that were dropped.
    void adopt(pid_t process) const {
        if (!dropped_.empty()) probes_.detach(process, dropped_);
    }

private:
    static constexpr uint64_t LEAST_NS_APART = 1000, DROPPED = -1;
    static constexpr int64_t LONGEST_BURST = 30'000;
    static constexpr uint32_t TIME = -1;

    struct __attribute__((packed)) Record {
        uint32_t site;
        uint64_t value;
    };
    struct State {
        uint64_t seen = 0, noted = 0;
        int64_t excess = 0;
    };

    Probes &probes_;
    std::vector<State> states_;
    std::vector<size_t> dropped_;
    Output file_{".trial"};
    uint64_t started_ns_ = now_ns(), looked_ns_ = started_ns_, noted_ns_ = started_ns_;
};
