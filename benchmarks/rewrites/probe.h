// Put before another's program with -include, so that its results can be compared.
//
// What it copies from the GPU goes to the file in PROBE_OUTPUT. With -DPROBE_END_AT_FREE it ends when
// it starts to free the GPU's arrays, before its own check on the CPU, which takes up to minutes.
// Programs with the same file in PROBE_LOCK take turns on the GPU.
#pragma once

#include <time.h>
#ifdef PROBE_FIXED_TIME  // for a program that seeds itself with it
#define time(unused) 7
#endif

#ifdef __CUDACC__  // and not the program's C files
#include <cuda_runtime.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/time.h>

static FILE *probe_results;

__attribute__((constructor(101))) static void probe_start() {
#ifdef PROBE_END_AT_FREE  // PolyBench's own timers would include loading the kernels
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);
#endif
    const char *path = getenv("PROBE_OUTPUT");
    if (!(probe_results = fopen(path ? path : "/dev/null", "wb"))) exit(2);
}

static void probe_wait_for_gpu() {
    static const char *path = getenv("PROBE_LOCK");
    static const bool failed = path && flock(open(path, O_RDWR | O_CREAT, 0666), LOCK_EX) != 0;
    if (failed) perror(path), exit(2);
}

static void probe_check(cudaError_t status) {
    if (status != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(status)), exit(1);
}

template <class Kind>
static cudaError_t probe_copy(void *to, const void *from, size_t bytes, Kind kind) {
#ifdef PROBE_RANDOM_INPUT
    for (size_t i = 0; kind == cudaMemcpyHostToDevice && i < bytes / sizeof(float); ++i)
        ((float *)from)[i] = drand48() - 0.5;
#endif
#ifndef PROBE_EMPTY_LAUNCH  // LU's last step launches no blocks, which is an error
    probe_check(cudaGetLastError());
#endif
    probe_check(cudaMemcpy(to, from, bytes, kind));
    if (kind == cudaMemcpyDeviceToHost) fwrite(to, 1, bytes, probe_results);
    return cudaSuccess;
}

#ifdef PROBE_COPY_ROWS
static cudaError_t probe_copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                                   size_t height, cudaMemcpyKind kind) {
    probe_check(cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, kind));
    for (size_t row = 0; kind == cudaMemcpyDeviceToHost && row < height; ++row)
        fwrite((char *)to + row * to_pitch, 1, width, probe_results);
    return cudaSuccess;
}
#define cudaMemcpy2D probe_copy_rows
#endif

#ifdef PROBE_RTCLOCK  // DOITGEN calls it, and no longer includes it
static double rtclock() {
    timeval now;
    gettimeofday(&now, nullptr);
    return now.tv_sec + now.tv_usec * 1e-6;
}
#endif

#define cudaSetDevice(device) (probe_wait_for_gpu(), cudaSetDevice(device))
#define cudaMalloc(pointer, bytes) (probe_wait_for_gpu(), cudaMalloc(pointer, bytes))
#define cudaMemcpy probe_copy
#ifdef PROBE_END_AT_FREE
#define cudaFree(pointer) ((void)(pointer), exit(fclose(probe_results) != 0))
#endif
// These are gone in CUDA 13. The two properties are only printed.
#define cudaThreadSynchronize cudaDeviceSynchronize
#ifdef PROBE_OLD_PROPERTIES
#define clockRate major
#define deviceOverlap major
#endif
#endif
