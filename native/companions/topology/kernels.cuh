// The kernels of the GPU probe. One thread follows a chain; the kind of load picks the cache.
#pragma once

#include "chain.hpp"

// Numbered as `Route` in scripts/phasepoint/topology/levels.py.
enum Path : uint32_t { L1, L2, READ_ONLY, TEXTURE, CONSTANT, SHARED };

constexpr uint32_t CONSTANT_BYTES = 65536;
__constant__ uint32_t constant_words[CONSTANT_BYTES / 4];

// Small, since shared memory is carved out of L1.
constexpr uint32_t BINS = 256, BIN_CYCLES = 8;
constexpr uint32_t LATENCY_SAMPLES = 256, SHARED_CHAIN_BYTES = 1024;
constexpr uint32_t PROBE_WARPS = 8;

struct Memory {
  char *base;
  cudaTextureObject_t texture;
};

// A link is 32 bits that the next load takes as they are, so that no arithmetic is timed: the
// low half of a global address, a texel's number, or an offset into constant or shared memory.
__host__ __device__ inline uint32_t link_to(Path path, const Memory &memory, uint32_t offset) {
  if (path == TEXTURE) return offset / 4;
  return path < TEXTURE ? uint32_t(uint64_t(memory.base)) + offset : offset;
}

template <Path path> __device__ __forceinline__ uint32_t follow(const Memory &memory, uint32_t link) {
  uint64_t address;
  asm("mov.b64 %0, {%1, %2};" : "=l"(address) : "r"(link), "r"(uint32_t(uint64_t(memory.base) >> 32)));
  if constexpr (path == L1)
    asm volatile("ld.global.ca.u32 %0, [%1];" : "=r"(link) : "l"(address) : "memory");
  else if constexpr (path == L2)
    asm volatile("ld.global.cg.u32 %0, [%1];" : "=r"(link) : "l"(address) : "memory");
  else if constexpr (path == READ_ONLY)
    asm volatile("ld.global.nc.u32 %0, [%1];" : "=r"(link) : "l"(address) : "memory");
  else if constexpr (path == TEXTURE)
    asm volatile("{ .reg .u32 g, b, a; tex.1d.v4.u32.s32 {%0, g, b, a}, [%1, {%0}]; }"
                 : "+r"(link) : "l"(memory.texture) : "memory");
  else if constexpr (path == CONSTANT)
    asm volatile("{ .reg .u32 p; mov.u32 p, constant_words; add.u32 p, p, %0; ld.const.u32 %0, [p]; }"
                 : "+r"(link) : : "memory");
  else
    asm volatile("ld.shared.u32 %0, [%0];" : "+r"(link) : : "memory");
  return link;
}

__device__ __forceinline__ uint32_t cycles() {
  uint32_t now;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(now) : : "memory");
  return now;
}

// A histogram of load times, in shared memory.
class Tally {
public:
  __device__ Tally() {
    __shared__ uint32_t words[BINS + 1];
    for (uint32_t bin = threadIdx.x; bin < BINS; bin += blockDim.x) words[bin] = 0;
    __syncthreads();
    zero_ = *static_cast<volatile uint32_t *>(words);
    address_ = in_register(uint32_t(__cvta_generic_to_shared(words)));
    __syncthreads();
  }

  // Hides a value from the compiler, which would else fetch it again in the timed loop, through
  // the constant cache, or choose warp-uniform loads.
  __device__ uint32_t in_register(uint32_t value) const { return value + zero_; }

  __device__ void await(uint32_t loaded) const {
    asm volatile("st.volatile.shared.u32 [%0], %1;" : : "r"(address_ + 4 * BINS), "r"(loaded) : "memory");
  }

  // Waiting costs a hit and a miss the same, and a sweep only tells those apart. `time_batches`
  // measures latency without that cost.
  template <Path path> __device__ void time(const Memory &memory, uint32_t link, uint32_t loads) {
#pragma unroll 1
    for (uint32_t i = 0; i < loads; ++i) {
      const uint32_t start = cycles();
      await(link = follow<path>(memory, link));
      ++bins()[min((cycles() - start) / BIN_CYCLES, BINS - 1)];
    }
  }

  __device__ void save(uint32_t *results) const {
    __syncthreads();
    for (uint32_t bin = threadIdx.x; bin < BINS; bin += blockDim.x) results[bin] = bins()[bin];
  }

private:
  __device__ uint32_t *bins() const { return static_cast<uint32_t *>(__cvta_shared_to_generic(address_)); }

  uint32_t zero_, address_;
};

__global__ void write_chain(Path path, Memory memory, Chain chain) {
  const uint32_t step = blockIdx.x * blockDim.x + threadIdx.x;
  if (step < chain.links)
    *reinterpret_cast<uint32_t *>(memory.base + chain.offset(step)) =
        link_to(path, memory, chain.offset(step + 1));
}

struct Walk {
  Path path;
  uint32_t first, loads, warp;
};

template <Path path> __device__ uint32_t walk(const Memory &memory, uint32_t link, uint32_t loads) {
#pragma unroll 1
  for (uint32_t i = 0; i < loads; ++i) link = follow<path>(memory, link);
  return link;
}

// Warm a chain, let a rival walk another, then time the first. Any of the three may be empty.
template <Path path>
__global__ void chase(Memory memory, Walk warm, Walk rival, Walk timed, uint32_t *results) {
  Tally tally;
  memory.base = reinterpret_cast<char *>(uint64_t(tally.in_register(uint64_t(memory.base) >> 32)) << 32);
  const auto for_my_warp = [&](Walk walk) {
    const uint32_t loads = threadIdx.x == walk.warp * warpSize ? walk.loads : 0;
    return Walk{Path(tally.in_register(walk.path)), tally.in_register(walk.first), tally.in_register(loads)};
  };
  warm = for_my_warp(warm), rival = for_my_warp(rival), timed = for_my_warp(timed);
  tally.await(walk<path>(memory, warm.first, warm.loads));
  __syncthreads();
  if (rival.path == L1) tally.await(walk<L1>(memory, rival.first, rival.loads));
  if (rival.path == READ_ONLY) tally.await(walk<READ_ONLY>(memory, rival.first, rival.loads));
  if (rival.path == TEXTURE) tally.await(walk<TEXTURE>(memory, rival.first, rival.loads));
  __syncthreads();
  tally.time<path>(memory, timed.first, timed.loads);
  tally.save(results);
}

// The blocks of a small grid go to different SMs, so its length picks the SM that measures.
__device__ inline bool is_last_block() { return blockIdx.x + 1 == gridDim.x; }

// One thread would take minutes over L2-sized chains. Here the whole block goes round in the
// chain's order, and on the last round thread 0 first times the opening link of each stretch.
__global__ void __launch_bounds__(1024)
    chase_in_company(Memory memory, Chain chain, uint32_t warm_rounds, uint32_t *results) {
  if (!is_last_block()) return;
  Tally tally;
  const uint32_t stretch = max(chain.links / 1024 / 32 * 32, 32u);
  uint32_t seen = 0;
  for (uint32_t round = 0; round <= warm_rounds; ++round) {
    const uint32_t length = round < warm_rounds ? 4 * blockDim.x : stretch;
    for (uint32_t begin = 0; begin < chain.links; begin += length) {
      if (round == warm_rounds && threadIdx.x == 0)
        tally.time<L2>(memory, link_to(L2, memory, chain.offset(begin)), 1);
      __syncthreads();
      const uint32_t end = min(begin + length, chain.links);
#pragma unroll 4
      for (uint32_t step = begin + threadIdx.x; step < end; step += blockDim.x)
        seen ^= follow<L2>(memory, link_to(L2, memory, chain.offset(step)));
      tally.await(seen);
      __syncthreads();
    }
  }
  tally.save(results);
}

// Write the first `bytes` of uncached lines, then time a load of each. It hits only if they make
// up a whole sector, the least that L2 can hold without asking main memory for the rest.
__global__ void write_then_time(Memory memory, Chain lines, uint32_t bytes, uint32_t *results) {
  Tally tally;
  for (uint32_t line = 0; line < lines.links; ++line)
    if (threadIdx.x < bytes / 4)
      __stcg(reinterpret_cast<uint32_t *>(memory.base + lines.offset(line)) + threadIdx.x, line);
  __threadfence();
  __syncthreads();
  for (uint32_t line = 0; threadIdx.x == 0 && line < lines.links; ++line)
    tally.time<L2>(memory, link_to(L2, memory, lines.offset(line)), 1);
  tally.save(results);
}

// The clock is read while a load is in flight, so stamps lie exactly `batch` latencies apart.
template <Path path, int batch>
__global__ void time_batches(Memory memory, uint32_t first, uint32_t warm_loads, uint32_t *results) {
  __shared__ uint32_t stamps[LATENCY_SAMPLES + 4], links[SHARED_CHAIN_BYTES / 4];
  if (!is_last_block()) return;
  uint32_t link = first + threadIdx.x;
  if constexpr (path == SHARED) {
    const auto address = uint32_t(__cvta_generic_to_shared(links));
    for (uint32_t i = 0; i < SHARED_CHAIN_BYTES / 4; ++i)
      links[i] = address + reinterpret_cast<const uint32_t *>(memory.base)[i];
    link += address;
  }
  link = walk<path>(memory, link, warm_loads);
#pragma unroll batch == 1 ? 10 : 1
  for (uint32_t sample = 0; sample < LATENCY_SAMPLES + 4; ++sample) {
#pragma unroll
    for (int i = 0; i < batch; ++i) link = follow<path>(memory, link);
    stamps[sample] = cycles();
  }
  // The first batches also wait for their instructions.
  for (uint32_t i = 0; i < LATENCY_SAMPLES; ++i) results[i] = stamps[i + 4] - stamps[i + 3];
  results[LATENCY_SAMPLES] = link;
}

constexpr uint32_t STREAM_THREADS = 256, STREAM_DEPTH = 8;
constexpr uint32_t STREAM_TILE_BYTES = STREAM_THREADS * STREAM_DEPTH * sizeof(uint4);

// Blocks start in order, so a long grid goes round the tiles again and again.
template <bool writes> __global__ void stream(uint4 *data, uint32_t tiles, uint32_t *results) {
  uint4 *mine = data + size_t(blockIdx.x % tiles) * STREAM_THREADS * STREAM_DEPTH + threadIdx.x;
  uint32_t value = scramble(blockIdx.x * STREAM_THREADS + threadIdx.x);
#pragma unroll
  for (uint32_t i = 0; i < STREAM_DEPTH; ++i) {
    if constexpr (writes) {
      __stcg(mine + i * STREAM_THREADS, make_uint4(value + i, ~value, value * 3, value * 5));
    } else {
      const uint4 loaded = __ldcg(mine + i * STREAM_THREADS);
      value ^= loaded.x ^ loaded.y ^ loaded.z ^ loaded.w;
    }
  }
  if (!writes && value == 0x5eed) results[0] = value;
}

__global__ void touch_shared(uint32_t bytes, uint32_t *results) {
  extern __shared__ volatile uint32_t words[];
  words[bytes / 4 - 1] = bytes;
  results[0] = words[bytes / 4 - 1];
}

constexpr uint32_t FMAS_PER_THREAD = 1 << 20;

// Gives the cycles and nanoseconds that one SM takes over independent multiply-adds.
__global__ void __launch_bounds__(1024) count_fmas(float factor, uint32_t *results) {
  float sums[8];
  for (int i = 0; i < 8; ++i) sums[i] = threadIdx.x + i;
  uint64_t began, ended;
  __syncthreads();
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(began) : : "memory");
  const uint32_t start = cycles();
#pragma unroll 32
  for (uint32_t round = 0; round < FMAS_PER_THREAD / 8; ++round)
    for (float &sum : sums) sum = fmaf(sum, factor, 1.0f);
  for (float sum : sums)
    if (sum == -1.0f) results[2] = 1;
  __syncthreads();
  const uint32_t taken = cycles() - start;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ended) : : "memory");
  if (threadIdx.x == 0) results[0] = taken, results[1] = uint32_t(ended - began);
}
