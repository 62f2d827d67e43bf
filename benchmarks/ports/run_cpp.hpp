// Runs a reference. As in the ports, the first pass warms up and the second is timed.
#pragma once

#include <chrono>

#include "signal.hpp"

template <class Kernel>
int run(const Signal &input, int output_size, const char *path, Kernel kernel) {
    std::vector<float> output(output_size);
    kernel(input.values.data(), output.data());
    const auto start = std::chrono::steady_clock::now();
    kernel(input.values.data(), output.data());
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    return finish(path, input, output, took.count());
}
