// Which launches to count: a few of each kernel and shape, and more where counts or times vary.
//
// Counting makes a launch many times slower, so it is rationed by the time that it takes. Times are
// in seconds, on a clock that stands still while we count.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <unordered_map>

class Schedule {
public:
    // Whether to count the launch that is about to start.
    bool wants(std::string_view kernel, uint64_t warps, double now) {
        for (Purse *purse : {&for_new_, &for_known_}) purse->earn(now - last_launch_);
        last_launch_ = now;
        if (!spare_launches_) paying_ = nullptr;
        Kind &kind = kinds_[key_of(kernel, warps)];
        has_new_kind_ |= !kind.launches++;
        launches_since_trial_++;
        Purse *purse = !kind.counted ? &for_new_ : kind.is_due() ? &for_known_ : nullptr;
        if (is_tuning(now)) {
            spare_launches_ = 0;
        } else if (purse && purse->seconds > (spare_launches_ ? 0 : LEAST_BURST)) {
            paying_ = purse;
            spare_launches_ = 1 + LONGEST_GAP;
        } else if (spare_launches_) {
            spare_launches_ = paying_->seconds > 0 ? spare_launches_ - 1 : 0;
        }
        if (spare_launches_) kind.counted++, kind.counted_at = kind.launches;
        return spare_launches_;
    }

    void pay(double seconds) {
        if (paying_) paying_->seconds -= seconds;
    }

    void end_burst() { spare_launches_ = 0; }

    void note_count(std::string_view kernel, uint64_t warps, double instructions) {
        kinds_[key_of(kernel, warps)].counts.add(instructions / warps);
    }

    // Of a launch that was not counted.
    void note_time(std::string_view kernel, uint64_t warps, double nanoseconds) {
        kinds_[key_of(kernel, warps)].times.add(nanoseconds);
    }

    // A program that keeps timing kernels that it has not run before is choosing among them.
    // Counting one would make it lose, and the profile would be of other kernels than a bare run's.
    void note_stopwatch(double now) {
        if (!has_new_kind_) return;
        has_new_kind_ = false;
        trials_++;
        last_trial_ = now;
        launches_since_trial_ = 0;
    }

private:
    static constexpr double LEAST_BURST = 0.05, TUNING_PAUSE = 1;
    // Switching the counters costs more than counting so many launches between two wanted ones.
    static constexpr unsigned LONGEST_GAP = 4;
    static constexpr unsigned FEWEST_TRIALS = 3, TUNING_PAUSE_LAUNCHES = 100;

    // Time that may be spent. It grows by a share of the program's own, up to a limit.
    struct Purse {
        double seconds, share, most;
        void earn(double passed) { seconds = std::min(most, seconds + share * passed); }
    };

    struct Spread {
        double values = 0, sum = 0, squares = 0;
        void add(double value) { values++, sum += value, squares += value * value; }
        // The standard deviation, as a share of the mean.
        bool exceeds(double share) const { return values * squares > sum * sum * (1 + share * share); }
    };

    struct Kind {
        uint64_t launches = 0, counted = 0, counted_at = 0;
        Spread counts, times;

        bool is_due() const {
            bool varies = counts.exceeds(0.02) || times.exceeds(0.2);
            return counted < 3 || launches >= 4 * counted_at || (varies && counted < launches / 10);
        }
    };

    // Shapes within a factor of √2 are one. phasepoint/aggregate/inference.py groups them alike.
    static uint64_t key_of(std::string_view kernel, uint64_t warps) {
        return std::hash<std::string_view>()(kernel) + uint64_t(2 * std::log2(std::max<double>(warps, 1)));
    }

    bool is_tuning(double now) const {
        return trials_ >= FEWEST_TRIALS &&
               (now < last_trial_ + TUNING_PAUSE || launches_since_trial_ < TUNING_PAUSE_LAUNCHES);
    }

    std::unordered_map<uint64_t, Kind> kinds_;
    Purse for_new_{1.5, 0.12, 1.5}, for_known_{0, 0.06, 0.2};
    Purse *paying_ = nullptr;
    unsigned spare_launches_ = 0;  // 0 outside a burst
    double last_launch_ = 0, last_trial_ = 0;
    uint64_t trials_ = 0, launches_since_trial_ = 0;
    bool has_new_kind_ = false;
};
