// Runs a SYCL port. The first submission compiles the kernel; its event times the second.
#pragma once

#include <sycl/sycl.hpp>

#include "signal.hpp"

template <class Submit>
int run(const Signal &input, int output_size, const char *path, Submit submit) try {
    using Profile = sycl::property::queue::enable_profiling;
    sycl::queue queue{sycl::property_list{Profile{}, sycl::property::queue::in_order{}}};
    std::vector<float> output(output_size);
    float *in = sycl::malloc_device<float>(input.size(), queue);
    float *out = sycl::malloc_device<float>(output_size, queue);
    if (!in || !out) fail("the device has too little memory");
    queue.copy(input.values.data(), in, input.size());
    submit(queue, in, out);
    const sycl::event timed = submit(queue, in, out);
    queue.copy(out, output.data(), output_size);
    queue.wait_and_throw();
    const auto ns = timed.get_profiling_info<sycl::info::event_profiling::command_end>() -
                    timed.get_profiling_info<sycl::info::event_profiling::command_start>();
    sycl::free(in, queue);
    sycl::free(out, queue);
    return finish(path, input, output, ns / 1e6);
} catch (const sycl::exception &error) {
    fail(error.what());
}
