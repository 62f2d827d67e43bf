// Which barriers end a slice. It goes by counts alone, so that every run cuts at the same ones.
#pragma once
#include <cstdint>
#include <string>

#include "../common/call_site.h"

class Pace {
public:
    // `number` counts the barriers from 1, and `site` is where the program waits at this one.
    bool cuts(uint64_t number, const void *site) {
        uint64_t since = number - last_number_;
        // Waiting for the last cut's site to come round makes each slice whole turns of a loop.
        if (since < gap_ || (gap_ > 1 && site != last_site_ && since < 2 * gap_)) return false;
        last_number_ = number, last_site_ = site;
        while (number >= 2 * gap_ * CUTS_PER_DOUBLING) gap_ *= 2;
        return true;
    }

    // How many barriers after this one are sure not to be cut at.
    uint64_t idle_after(uint64_t number) const {
        return number < last_number_ + gap_ ? last_number_ + gap_ - number - 1 : 0;
    }

private:
    static constexpr uint64_t CUTS_PER_DOUBLING = 4096;
    uint64_t gap_ = 1, last_number_ = 0;
    const void *last_site_ = nullptr;
};

// Compilers copy the calls of a barrier, and threads take different copies. So a simulator is given
// the runtime's own function to count, and the place in the program only tells barriers apart.
inline std::string name_of_barrier(void *site, void *function) {
    return "barrier:" + name_of_address(site) + "@" + name_of_address(function);
}
