#include "registry.hpp"

#include <unistd.h>

#include <algorithm>
#include <stdexcept>

#include "resources.hpp"

namespace {

bool failed = false;

size_t largest_buffer(Place place) {
  size_t bytes = size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) / steady::numa::node_count();
  for (int gpu : {place.gpu, place.peer < 0 ? place.gpu : place.peer}) {
    size_t free, total;
    check(cudaSetDevice(gpu));
    check(cudaMemGetInfo(&free, &total));
    bytes = std::min(bytes, free);
  }
  return bytes / 16;
}

} // namespace

std::vector<Place> host_places() {
  std::vector<Place> places;
  for (int numa : steady::numa_ids())
    for (int gpu : steady::cuda_ids()) places.push_back({numa, gpu, -1});
  return places;
}

benchmark::internal::Benchmark *add(const std::string &name, Place place, Body body) {
  const bool on_host = place.numa >= 0;
  const std::string full = "Comm_" + name + "/" + std::to_string(on_host ? place.numa : place.gpu) +
                           "/" + std::to_string(on_host ? place.gpu : place.peer);
  const auto guarded = [=](benchmark::State &state) {
    const steady::NvtxRange range(full.c_str());
    const steady::numa::ScopedBind binding(place.numa);
    try {
      if (on_host && binding.result() != steady::Result::SUCCESS && steady::numa::node_count() > 1)
        throw std::runtime_error("could not bind to the NUMA node");
      check(cudaSetDevice(place.gpu));
      body(state, place);
    } catch (const std::exception &error) {
      failed = true;
      cudaGetLastError();
      state.SkipWithError(error.what());
    }
    // Google Benchmark's CSV needs the same counters in every row.
    state.counters.emplace("bytes", 0);
    state.counters["cuda_id"] = place.gpu;
    state.counters["numa_id"] = place.numa;
    state.counters["peer_id"] = place.peer;
  };
  return benchmark::RegisterBenchmark(full.c_str(), guarded)->UseManualTime();
}

void add_sizes(const std::string &name, Place place, int largest_log2, int directions, SizedBody body) {
  const size_t most = largest_buffer(place);
  while (largest_log2 > 8 && size_t(1) << largest_log2 > most) --largest_log2;
  add(name, place, [=](benchmark::State &state, Place place) {
    const size_t bytes = size_t(1) << state.range(0);
    body(state, place, bytes);
    state.SetBytesProcessed(state.iterations() * bytes * directions);
    state.counters["bytes"] = bytes;
  })->ArgName("log2(N)")->DenseRange(8, largest_log2);
}

bool any_failed() { return failed; }
