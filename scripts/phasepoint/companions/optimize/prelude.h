// What nvcc puts before every file, as far as parsing needs it. Nothing here is ever compiled.
#pragma clang system_header
#pragma clang force_cuda_host_device begin
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <type_traits>

#include <cuda_runtime.h>
#include <device_launch_parameters.h>

extern "C" int cudaConfigureCall(dim3, dim3, size_t = 0, void * = 0);
extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void * = 0);

void __syncthreads(), __syncwarp(unsigned = ~0u);
int __syncthreads_count(int), __syncthreads_and(int), __syncthreads_or(int);
void __threadfence(), __threadfence_block(), __threadfence_system();
unsigned __activemask(), __ballot_sync(unsigned, int);
int __all_sync(unsigned, int), __any_sync(unsigned, int);
template <class T> T __shfl_sync(unsigned, T, int, int = 32);
template <class T> T __shfl_up_sync(unsigned, T, int, int = 32);
template <class T> T __shfl_down_sync(unsigned, T, int, int = 32);
template <class T> T __shfl_xor_sync(unsigned, T, int, int = 32);
template <class T> T __ldg(const T *);
template <class T> T __ldca(const T *);
template <class T> T __ldcs(const T *);
template <class T, class Value> void __stcs(T *, Value);
template <class T, class... Place> T tex1D(unsigned long long, Place...);
template <class T, class... Place> T tex2D(unsigned long long, Place...);
template <class T, class... Place> T tex3D(unsigned long long, Place...);
template <class T> T tex1Dfetch(unsigned long long, int);
template <class... Words> cudaError_t cudaFuncSetAttribute(Words...);
template <class... Words> cudaError_t cudaFuncSetCacheConfig(Words...);
template <class... Words> cudaError_t cudaOccupancyMaxPotentialBlockSize(Words...);
template <class A, class B> typename std::common_type<A, B>::type min(A, B);
template <class A, class B> typename std::common_type<A, B>::type max(A, B);

#define PHASEPOINT_ATOMIC(name) template <class T, class... Rest> T atomic##name(T *, Rest...);
PHASEPOINT_ATOMIC(Add) PHASEPOINT_ATOMIC(Sub) PHASEPOINT_ATOMIC(Min) PHASEPOINT_ATOMIC(Max)
PHASEPOINT_ATOMIC(And) PHASEPOINT_ATOMIC(Or) PHASEPOINT_ATOMIC(Xor) PHASEPOINT_ATOMIC(Inc)
PHASEPOINT_ATOMIC(Dec) PHASEPOINT_ATOMIC(Exch) PHASEPOINT_ATOMIC(CAS)

float rsqrtf(float), rcbrtf(float), sinpif(float), cospif(float), normcdff(float), erfinvf(float);
double rsqrt(double), rcbrt(double), sinpi(double), cospi(double), normcdf(double), erfinv(double);
float __saturatef(float), __fdividef(float, float), fdividef(float, float), __frcp_rn(float);
float __fadd_rn(float, float), __fsub_rn(float, float), __fmul_rn(float, float);
float __fdiv_rn(float, float), __fsqrt_rn(float), __frsqrt_rn(float), __fmaf_rn(float, float, float);
double __dadd_rn(double, double), __dmul_rn(double, double), __fma_rn(double, double, double);
float __int_as_float(int), __uint_as_float(unsigned), __int2float_rn(int);
int __float_as_int(float), __float2int_rn(float), __float2int_rd(float), __float2int_rz(float);
int __mul24(int, int), __mulhi(int, int), __popc(unsigned), __popcll(unsigned long long);
int __clz(int), __clzll(long long), __ffs(int), __ffsll(long long);
unsigned __float_as_uint(float), __umul24(unsigned, unsigned), __umulhi(unsigned, unsigned), __brev(unsigned);
#pragma clang force_cuda_host_device end

#undef __global__
#undef __device__
#undef __host__
#undef __shared__
#undef __constant__
#undef __managed__
#undef __forceinline__
#undef __launch_bounds__
#undef __align__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

// The kernels must be read as the device compiler reads them.
#define __CUDACC__
#define __CUDA_ARCH__ PHASEPOINT_ARCHITECTURE
