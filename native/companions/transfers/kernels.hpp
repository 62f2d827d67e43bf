#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

// Spin until the host sets `*open`, or for about a second.
void launch_gate(cudaStream_t stream, const volatile int *open);
void launch_empty(cudaStream_t stream);
void launch_copy(cudaStream_t stream, void *to, const void *from, size_t bytes);
// One thread follows links, each the offset of the next, writing beside each.
void launch_chase(cudaStream_t stream, char *start, size_t links);
