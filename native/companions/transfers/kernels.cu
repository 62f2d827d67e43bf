#include "kernels.hpp"

#include <algorithm>

namespace {

__global__ void gate(const volatile int *open) {
  const long long start = clock64();
  while (!*open && clock64() - start < 2'000'000'000) {}
}

__global__ void empty() {}

__global__ void copy(uint4 *to, const uint4 *from, size_t count) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    to[i] = from[i];
}

__global__ void chase(char *start, size_t links) {
  for (size_t i = 0, offset = 0; i < links; ++i) {
    auto *link = reinterpret_cast<volatile size_t *>(start + offset);
    link[1] = offset = link[0];
  }
}

} // namespace

void launch_gate(cudaStream_t stream, const volatile int *open) { gate<<<1, 1, 0, stream>>>(open); }
void launch_empty(cudaStream_t stream) { empty<<<1, 1, 0, stream>>>(); }
void launch_chase(cudaStream_t stream, char *start, size_t links) {
  chase<<<1, 1, 0, stream>>>(start, links);
}

void launch_copy(cudaStream_t stream, void *to, const void *from, size_t bytes) {
  const size_t count = bytes / sizeof(uint4), blocks = std::min<size_t>((count + 255) / 256, 1024);
  copy<<<blocks, 256, 0, stream>>>(static_cast<uint4 *>(to), static_cast<const uint4 *>(from), count);
}
