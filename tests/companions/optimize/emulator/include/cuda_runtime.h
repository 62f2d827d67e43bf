// Enough of CUDA to run kernels on one CPU core, and to catch what compute-sanitizer would.
//
// Each thread of a block is a fiber that runs alone until its next barrier, so a missing barrier
// gives a wrong result. REVERSE_THREADS=1 runs them in the other order. The program stops if a
// block's threads wait at different barriers, or if some have left while others wait.
// Device arrays are exact heap blocks and shared arrays are globals, which AddressSanitizer guards.
#pragma once

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct uint3 { unsigned x, y, z; };
struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
struct float4 { float x, y, z, w; };
struct cudaDeviceProp { char name[256] = "emulator"; };
enum cudaError_t { cudaSuccess };
enum { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaFuncAttributePreferredSharedMemoryCarveout };
typedef double *cudaEvent_t;

template <class T> cudaError_t cudaMalloc(T **pointer, size_t bytes) { *pointer = (T *)calloc(bytes, 1); return cudaSuccess; }
inline cudaError_t cudaFree(void *pointer) { free(pointer); return cudaSuccess; }
inline cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, int) { memcpy(to, from, bytes); return cudaSuccess; }
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp *, int) { return cudaSuccess; }
inline const char *cudaGetErrorString(cudaError_t) { return "no error"; }
cudaError_t cudaEventCreate(cudaEvent_t *), cudaEventRecord(cudaEvent_t), cudaEventSynchronize(cudaEvent_t);
cudaError_t cudaEventElapsedTime(float *, cudaEvent_t, cudaEvent_t);
template <class Kernel> cudaError_t cudaFuncSetAttribute(Kernel, int, int) { return cudaSuccess; }
// An SM with 16 KiB of shared memory, of which each block takes 1 KiB more than it asks for.
template <class Kernel> cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Kernel, int, size_t bytes) {
    *blocks = 16384 / (bytes + 1024);
    return cudaSuccess;
}

#ifndef __CUDA__  // libclang reads the part above as the toolkit's header
#include "device_launch_parameters.h"

#define __CUDACC__
#define __global__
#define __device__
#define __host__
#define __shared__ static
#define __syncthreads() (void)emulator::barrier(__COUNTER__, 0)
#define __syncthreads_count(vote) emulator::barrier(__COUNTER__, vote)

template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float atomicAdd(float *sum, float x) { return (*sum += x) - x; }

namespace emulator {
int barrier(int site, bool vote);
void run(dim3 grid, dim3 block, size_t shared_bytes, void (*thread)(void *), void *closure);

// bin/nvcc turns `kernel<<<...>>>(...)` into `emulator::launch(a call of kernel, ...)(...)`.
template <class Kernel>
auto launch(Kernel kernel, dim3 grid, dim3 block, size_t shared_bytes = 0, void * = nullptr) {
    return [=](auto... arguments) {
        auto thread = [&] { kernel(arguments...); };
        run(grid, block, shared_bytes, [](void *closure) { (*(decltype(thread) *)closure)(); }, &thread);
    };
}
}  // namespace emulator
#endif
