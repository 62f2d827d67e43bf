// Usage: topology-gpu DEVICE. Answers the requests of chain.hpp, in one context, with no reset.
#include <algorithm>
#include <optional>
#include <type_traits>

#include "kernels.cuh"

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

template <typename Act> void with_path(uint64_t path, Act act) {
  switch (path) {
  case L1: return act(std::integral_constant<Path, L1>());
  case L2: return act(std::integral_constant<Path, L2>());
  case READ_ONLY: return act(std::integral_constant<Path, READ_ONLY>());
  case TEXTURE: return act(std::integral_constant<Path, TEXTURE>());
  case CONSTANT: return act(std::integral_constant<Path, CONSTANT>());
  case SHARED: return act(std::integral_constant<Path, SHARED>());
  default: throw std::runtime_error("no such path");
  }
}

// Left to itself the driver may give most of L1 to shared memory.
template <typename Kernel> Kernel with_largest_l1(Kernel kernel) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                             cudaSharedmemCarveoutMaxL1));
  return kernel;
}

class Probe {
public:
  explicit Probe(int device) : device_(device) {
    check(cudaSetDevice(device));
    check(cudaGetDeviceProperties(&properties_, device));
    size_t total;
    check(cudaMemGetInfo(&free_at_start_, &total));
    while (room_ > 64 * MIB && 4 * room_ > free_at_start_) room_ /= 2;
    check(cudaMalloc(&results_, 4096));
    check(cudaMalloc(&allocation_, 2 * room_));
    // Links hold the low half of an address, so chains must not cross a multiple of 4 GiB.
    const uint64_t first = uint64_t(allocation_), boundary = (first | 0xffffffffu) + 1;
    const bool crosses = first + room_ > boundary;
    memory_.base = crosses ? reinterpret_cast<char *>(boundary) : allocation_;
    stream<true><<<2 * room_ / STREAM_TILE_BYTES, STREAM_THREADS>>>(
        reinterpret_cast<uint4 *>(allocation_), ~0u, results_);

    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear = {memory_.base, cudaCreateChannelDesc<uint32_t>(), 64 * MIB};
    const cudaTextureDesc plain = {};
    check(cudaCreateTextureObject(&memory_.texture, &resource, &plain, nullptr));
  }

  std::string answer(const Request &request) {
    if (request.verb == "facts") return facts();
    if (request.verb == "chase") return histogram(request);
    if (request.verb == "latency") return latency(request);
    if (request.verb == "stream") return stream_rates(request);
    if (request.verb == "fit_shared") return fit_shared(request["bytes"]) ? "[1]" : "[0]";
    if (request.verb == "fill_memory") return fill_memory();
    if (request.verb == "fma") return fma();
    throw std::runtime_error("no such request: " + request.verb);
  }

private:
  static constexpr size_t MIB = 1 << 20, RIVAL_START = 32 * MIB;

  int attribute(cudaDeviceAttr which) const {
    int value;
    check(cudaDeviceGetAttribute(&value, which, device_));
    return value;
  }

  std::string facts() const {
    int driver, runtime;
    check(cudaDriverGetVersion(&driver));
    check(cudaRuntimeGetVersion(&runtime));
    size_t fetch_limit;
    check(cudaDeviceGetLimit(&fetch_limit, cudaLimitMaxL2FetchGranularity));
    const cudaDeviceProp &p = properties_;
    const std::pair<const char *, size_t> numbers[] = {
        {"major", p.major}, {"minor", p.minor}, {"driver", driver}, {"runtime", runtime},
        {"clock_khz", attribute(cudaDevAttrClockRate)},
        {"memory_clock_khz", attribute(cudaDevAttrMemoryClockRate)},
        {"bus_bits", p.memoryBusWidth}, {"multiprocessors", p.multiProcessorCount},
        {"warp_size", p.warpSize}, {"threads_per_block", p.maxThreadsPerBlock},
        {"threads_per_sm", p.maxThreadsPerMultiProcessor},
        {"blocks_per_sm", p.maxBlocksPerMultiProcessor},
        {"registers_per_block", p.regsPerBlock}, {"registers_per_sm", p.regsPerMultiprocessor},
        {"concurrent_kernels", p.concurrentKernels}, {"cooperative_launch", p.cooperativeLaunch},
        {"global_l1", p.globalL1CacheSupported}, {"local_l1", p.localL1CacheSupported},
        {"l2_bytes", p.l2CacheSize}, {"persisting_l2_bytes", p.persistingL2CacheMaxSize},
        {"shared_per_block", p.sharedMemPerBlock}, {"shared_per_sm", p.sharedMemPerMultiprocessor},
        {"shared_reserved", p.reservedSharedMemPerBlock}, {"constant_bytes", p.totalConstMem},
        {"memory_bytes", p.totalGlobalMem}, {"free_bytes", free_at_start_},
        {"l2_fetch_limit", fetch_limit}, {"room_bytes", room_}, {"probe_warps", PROBE_WARPS}};
    std::string text = std::string("{\"name\":\"") + p.name + "\"";
    for (const auto &[key, value] : numbers)
      text += std::string(",\"") + key + "\":" + std::to_string(value);
    return text + "}";
  }

  std::vector<uint32_t> results(size_t count) const {
    check(cudaGetLastError());
    std::vector<uint32_t> words(count);
    check(cudaMemcpy(words.data(), results_, count * 4, cudaMemcpyDeviceToHost));
    return words;
  }

  // Returns the first link. `flush` leaves the chain in main memory only; else it may be in L2.
  uint32_t lay(Path path, const Chain &chain, bool flush) {
    const size_t bytes = size_t(chain.links) * chain.stride;
    if (path == CONSTANT && chain.start + bytes > CONSTANT_BYTES)
      throw std::runtime_error("a kernel can address only 64 KiB of constants");
    // L2 serves a sector only once all of it is there, and a link is just a part of one.
    check(cudaMemsetAsync(memory_.base + chain.start, 0xff, bytes));
    write_chain<<<(chain.links + 255) / 256, 256>>>(path, memory_, chain);
    if (path == CONSTANT)
      check(cudaMemcpyToSymbolAsync(constant_words, memory_.base, CONSTANT_BYTES, 0,
                                    cudaMemcpyDeviceToDevice));
    if (flush) {
      const size_t span = std::min(room_ / 2, 6 * size_t(properties_.l2CacheSize));
      char *elsewhere = memory_.base == allocation_ ? allocation_ + room_ : allocation_;
      stream<false><<<span / STREAM_TILE_BYTES, STREAM_THREADS>>>(
          reinterpret_cast<uint4 *>(elsewhere), ~0u, results_);
    }
    return link_to(path, memory_, chain.offset(0));
  }

  // Pairs of cycles and loads.
  std::string histogram(const Request &request) {
    const Path path = Path(request["path"]), rival_path = Path(request["rival_path"]);
    const Chain chain = request.chain("", request["start"], room_);
    const uint32_t first = lay(path, chain, request["flush"]), rounds = request["warm_rounds"];
    Walk rival = {rival_path, 0, 0, 0};
    if (request["rival_bytes"]) {
      const Chain other = request.chain("rival_", RIVAL_START, room_);
      rival = {rival_path, lay(rival_path, other, false), other.links * 2, 0};
    }
    if (request["written"]) {
      write_then_time<<<1, 32>>>(memory_, chain, request["written"], results_);
    } else if (request["in_company"]) {
      chase_in_company<<<request["sm"] + 1, 1024>>>(memory_, chain, rounds, results_);
    } else {
      const Walk warm = {path, first, chain.links * rounds, 0};
      const Walk timed = {path, first, chain.links, uint32_t(request["warp"] % PROBE_WARPS)};
      with_path(path, [&](auto chosen) {
        with_largest_l1(chase<chosen()>)<<<1, 32 * PROBE_WARPS>>>(memory_, warm, rival, timed,
                                                                  results_);
      });
    }
    const std::vector<uint32_t> bins = results(BINS);
    std::vector<uint32_t> pairs;
    for (uint32_t bin = 0; bin < BINS; ++bin)
      if (bins[bin]) pairs.insert(pairs.end(), {bin * BIN_CYCLES + BIN_CYCLES / 2, bins[bin]});
    return json_list(pairs);
  }

  // Cycles per load. L2 is slow enough to time singly; the rest go in batches.
  std::string latency(const Request &request) {
    const Path path = Path(request["path"]);
    const Chain chain = request.chain("", 0, path == SHARED ? SHARED_CHAIN_BYTES : room_);
    const uint32_t first = lay(path, chain, request["flush"]);
    std::vector<double> samples;
    with_path(path, [&](auto chosen) {
      constexpr int batch = chosen() == L2 ? 1 : 32;
      with_largest_l1(time_batches<chosen(), batch>)<<<request["sm"] + 1, 1>>>(
          memory_, first, uint32_t(chain.links * request["warm_rounds"]), results_);
      for (uint32_t taken : results(LATENCY_SAMPLES)) samples.push_back(double(taken) / batch);
    });
    return json_list(samples);
  }

  // Bytes per nanosecond, several times over, each time moving the same amount.
  std::string stream_rates(const Request &request) {
    const uint32_t tiles = std::clamp<size_t>(request["bytes"], STREAM_TILE_BYTES, 2 * room_) /
                           STREAM_TILE_BYTES;
    const uint32_t blocks = 8 * room_ / STREAM_TILE_BYTES;
    const auto kernel = request["writes"] ? stream<true> : stream<false>;
    cudaEvent_t events[7];
    for (cudaEvent_t &event : events) check(cudaEventCreate(&event));
    for (cudaEvent_t event : events) {
      kernel<<<blocks, STREAM_THREADS>>>(reinterpret_cast<uint4 *>(allocation_), tiles, results_);
      check(cudaEventRecord(event));
    }
    results(1);
    std::vector<double> rates;
    for (size_t i = 1; i < std::size(events); ++i) {
      float milliseconds;
      check(cudaEventElapsedTime(&milliseconds, events[i - 1], events[i]));
      rates.push_back(double(blocks) * STREAM_TILE_BYTES / (milliseconds * 1e6));
    }
    for (cudaEvent_t event : events) check(cudaEventDestroy(event));
    return json_list(rates);
  }

  bool fit_shared(uint32_t bytes) {
    cudaFuncSetAttribute(touch_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    touch_shared<<<1, 1, bytes>>>(bytes, results_);
    return cudaGetLastError() == cudaSuccess && results(1)[0] == bytes;
  }

  // The bytes that this process can hold at once.
  std::string fill_memory() {
    std::vector<char *> pieces;
    size_t held = 2 * room_;
    for (size_t bytes = size_t(1) << 36; bytes >= 32 * MIB; bytes /= 2)
      for (char *piece; cudaMalloc(&piece, bytes) == cudaSuccess; held += bytes)
        pieces.push_back(piece);
    cudaGetLastError();
    for (char *piece : pieces) check(cudaFree(piece));
    return json_list(std::vector<size_t>{held});
  }

  std::string fma() {
    count_fmas<<<1, 1024>>>(0.5f, results_);
    const std::vector<uint32_t> taken = results(2);
    return json_list(std::vector<uint64_t>{1024ull * FMAS_PER_THREAD, taken[0], taken[1]});
  }

  int device_;
  cudaDeviceProp properties_;
  size_t free_at_start_, room_ = 1024 * MIB;
  char *allocation_;
  Memory memory_;
  uint32_t *results_;
};

} // namespace

int main(int count, char **words) {
  std::optional<Probe> probe;
  return serve([&](const Request &request) {
    if (!probe) probe.emplace(count > 1 ? std::stoi(words[1]) : 0);
    return probe->answer(request);
  });
}
