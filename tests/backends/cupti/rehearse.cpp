// Takes the schedule through a made-up run. Each line of input is a kernel's name, its instructions
// and its microseconds, or "stopwatch". Prints 1 for each launch that is counted, and else 0.
#include <iostream>
#include <string>

#include "cupti/schedule.h"

int main() {
    constexpr double SLOWDOWN = 30, READ_S = 1e-3;
    Schedule schedule;
    double now = 0, instructions, microseconds;
    for (std::string kernel; std::cin >> kernel;) {
        if (kernel == "stopwatch") {
            schedule.note_stopwatch(now);
            continue;
        }
        std::cin >> instructions >> microseconds;
        bool counted = schedule.wants(kernel, 1, now);
        if (counted) {
            schedule.note_count(kernel, 1, instructions);
            schedule.pay(READ_S + SLOWDOWN * microseconds / 1e6);
        } else {
            schedule.note_time(kernel, 1, 1000 * microseconds);
        }
        now += microseconds / 1e6;
        std::cout << counted;
    }
}
