// Unified memory: migration on demand and by prefetch, and the latency of one page fault.
#include <unistd.h>

#include "kernels.hpp"
#include "registry.hpp"
#include "resources.hpp"

namespace {

// Far below any card's memory: oversubscribing can hang a GPU.
constexpr int LARGEST_LOG2 = 30;
// The driver migrates up to 2 MiB around a fault, so links this far apart fault one by one.
constexpr size_t FAULT_STRIDE = 2 << 20, FAULTS = 32;

// Managed memory, with the means to put it on either side.
struct Managed {
  size_t bytes;
  Buffer buffer;
  Stream stream;

  Managed(int gpu, size_t bytes) : bytes(bytes), buffer(Kind::MANAGED, gpu, bytes, 1), stream(gpu) {}

  void move(bool to_gpu) const {
#if CUDART_VERSION >= 13000
    const cudaMemLocation where = {to_gpu ? cudaMemLocationTypeDevice : cudaMemLocationTypeHost,
                                   stream.gpu()};
    check(cudaMemPrefetchAsync(buffer.data(), bytes, where, 0, stream));
#else
    check(cudaMemPrefetchAsync(buffer.data(), bytes, to_gpu ? stream.gpu() : cudaCpuDeviceId, stream));
#endif
    stream.wait();
  }

  // Times `access` with the data starting on the other side. The first round is not counted.
  template <typename Access>
  void time(benchmark::State &state, bool to_gpu, Access access, size_t parts = 1) const {
    const auto round = [&] { return move(!to_gpu), host_seconds(access) / parts; };
    round();
    for (auto _ : state) state.SetIterationTime(round());
  }
};

void demand_on_gpu(benchmark::State &state, Place place, size_t bytes) {
  const Managed memory(place.gpu, bytes);
  const Buffer copy(Kind::DEVICE, place.gpu, bytes, 0);
  memory.time(state, true, [&] {
    launch_copy(memory.stream, copy.data(), memory.buffer.data(), bytes);
    memory.stream.wait();
  });
  copy.expect(1);
}

void demand_on_host(benchmark::State &state, Place place, size_t bytes, bool threaded) {
  const Managed memory(place.gpu, bytes);
  const size_t page = sysconf(_SC_PAGESIZE);
  volatile char *data = memory.buffer.data();
  if (threaded) steady::bind_openmp_team(place.numa);
  memory.time(state, false, [&] {
#pragma omp parallel for schedule(static) if (threaded)
    for (size_t offset = 0; offset < bytes; offset += page) data[offset] = 1;
  });
  if (threaded) steady::bind_openmp_team(-1);
}

void prefetch(benchmark::State &state, Place place, size_t bytes, bool to_gpu) {
  const Managed memory(place.gpu, bytes);
  memory.time(state, to_gpu, [&] { memory.move(to_gpu); });
}

void fault_latency(benchmark::State &state, Place place, bool to_gpu) {
  const Managed memory(place.gpu, FAULTS * FAULT_STRIDE);
  const auto link_at = [&](size_t offset) {
    return reinterpret_cast<volatile size_t *>(memory.buffer.data() + offset);
  };
  for (size_t i = 0; i < FAULTS; ++i) *link_at(i * FAULT_STRIDE) = (i + 1) * FAULT_STRIDE;
  memory.time(state, to_gpu, [&] {
    if (to_gpu) return launch_chase(memory.stream, memory.buffer.data(), FAULTS), memory.stream.wait();
    for (size_t i = 0, offset = 0; i < FAULTS; ++i) offset = *link_at(offset);
  }, FAULTS);
}

void register_unified() {
  using namespace std::placeholders;
  for (Place place : host_places()) {
    int migrates;
    check(cudaDeviceGetAttribute(&migrates, cudaDevAttrConcurrentManagedAccess, place.gpu));
    if (!migrates) continue;
    const auto sized = [&](const std::string &name, SizedBody body) {
      add_sizes("UM_" + name, place, LARGEST_LOG2, 1, body);
    };
    sized("Demand_HostToGPU", demand_on_gpu);
    sized("Demand_GPUToHost", std::bind(demand_on_host, _1, _2, _3, false));
    sized("Demand_GPUToHostMt", std::bind(demand_on_host, _1, _2, _3, true));
    sized("Prefetch_HostToGPU", std::bind(prefetch, _1, _2, _3, true));
    sized("Prefetch_GPUToHost", std::bind(prefetch, _1, _2, _3, false));
    add("UM_Latency_HostToGPU", place, std::bind(fault_latency, _1, _2, true));
    add("UM_Latency_GPUToHost", place, std::bind(fault_latency, _1, _2, false));
  }
}

STEADY_AFTER_INIT(register_unified);

} // namespace
