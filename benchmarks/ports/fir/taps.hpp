#pragma once

#include <cmath>

constexpr int TAPS = 64;

struct Taps {
    float weight[TAPS];
};

// A Hann-windowed sinc that cuts off at a tenth of the sample rate.
inline Taps low_pass() {
    Taps taps;
    for (int k = 0; k < TAPS; ++k) {
        const double x = M_PI * (k - (TAPS - 1) / 2.0);
        taps.weight[k] = std::sin(0.2 * x) / x * (0.5 + 0.5 * std::cos(2 * x / TAPS));
    }
    return taps;
}
