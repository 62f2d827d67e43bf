// Explicit copies, and zero-copy, in which a kernel reads or writes the other side's memory.
#include "kernels.hpp"
#include "registry.hpp"
#include "resources.hpp"

namespace {

constexpr char PAYLOAD = 0x5a;
// Flushing takes far longer than copying, and larger buffers are not in the caches anyway.
constexpr int LARGEST_LOG2 = 32, LARGEST_FLUSHED_LOG2 = 26;

struct Route {
  Kind from, to;
  bool duplex = false, by_kernel = false, flush = false, peer_access = false;
};

struct Leg {
  Buffer from, to;
  Stream stream;
};

class PeerAccess {
public:
  PeerAccess(Place place, bool wanted) : place_(place), wanted_(wanted) {
    both_ways([](int other) { check(cudaDeviceEnablePeerAccess(other, 0)); });
  }
  ~PeerAccess() { both_ways(cudaDeviceDisablePeerAccess); }

private:
  template <typename Act> void both_ways(Act act) const {
    if (!wanted_) return;
    cudaSetDevice(place_.gpu), act(place_.peer);
    cudaSetDevice(place_.peer), act(place_.gpu);
  }
  Place place_;
  bool wanted_;
};

void time_route(benchmark::State &state, Place place, size_t bytes, Route route) {
  const PeerAccess access(place, route.peer_access);
  const int near = place.gpu, far = place.peer < 0 ? place.gpu : place.peer;
  std::vector<Leg> legs = {
      {{route.from, near, bytes, PAYLOAD}, {route.to, far, bytes, 0}, Stream(near)}};
  if (route.duplex)
    legs.push_back({{route.to, far, bytes, PAYLOAD}, {route.from, near, bytes, 0}, Stream(far)});
  std::vector<Stream> streams;
  for (const Leg &leg : legs) streams.push_back(leg.stream);

  const auto enqueue = [&] {
    for (const Leg &leg : legs) {
      leg.stream.select();
      if (route.by_kernel) launch_copy(leg.stream, leg.to.data(), leg.from.data(), bytes);
      else check(cudaMemcpyAsync(leg.to.data(), leg.from.data(), bytes, cudaMemcpyDefault, leg.stream));
    }
  };
  const auto complete = [&] {
    enqueue();
    for (const Stream &stream : streams) stream.wait();
  };
  // The driver stages these through the host, which events miss and a gate would block.
  const bool staged = route.from == Kind::PAGEABLE || route.to == Kind::PAGEABLE ||
                      (near != far && !route.peer_access);
  GatedTimer timer(streams);
  complete();
  for (auto _ : state) {
    if (route.flush)
      steady::flush_all((route.from == Kind::DEVICE ? legs[0].to : legs[0].from).data(), bytes);
    state.SetIterationTime(staged ? host_seconds(complete) : timer.seconds(enqueue));
  }
  for (const Leg &leg : legs) leg.to.expect(PAYLOAD);
}

void add_route(const std::string &name, Place place, Route route) {
  add_sizes(name, place, route.flush ? LARGEST_FLUSHED_LOG2 : LARGEST_LOG2, route.duplex ? 2 : 1,
            [=](benchmark::State &state, Place place, size_t bytes) {
              time_route(state, place, bytes, route);
            });
}

Route with(Route route, bool Route::*option) {
  route.*option = true;
  return route;
}

void register_host_copies() {
  const std::pair<std::string, Kind> kinds[] = {
      {"Host", Kind::PAGEABLE}, {"Pinned", Kind::PINNED}, {"WC", Kind::WRITE_COMBINED}};
  for (Place place : host_places())
    for (const auto &[host, kind] : kinds) {
      const Route in = {kind, Kind::DEVICE}, out = {Kind::DEVICE, kind};
      add_route("cudaMemcpyAsync_" + host + "ToGPU", place, in);
      add_route("cudaMemcpyAsync_GPUTo" + host, place, out);
      if (kind == Kind::WRITE_COMBINED) continue;
      add_route("cudaMemcpyAsync_" + host + "ToGPU_flush", place, with(in, &Route::flush));
      add_route("cudaMemcpyAsync_GPUTo" + host + "_flush", place, with(out, &Route::flush));
      add_route("cudaMemcpyAsync_Duplex_" + host, place, with(in, &Route::duplex));
      if (kind != Kind::PINNED) continue;
      add_route("ZeroCopy_HostToGPU", place, with(in, &Route::by_kernel));
      add_route("ZeroCopy_GPUToHost", place, with(out, &Route::by_kernel));
    }
}

void register_gpu_copies() {
  const Route plain = {Kind::DEVICE, Kind::DEVICE}, direct = with(plain, &Route::peer_access);
  for (int gpu : steady::cuda_ids())
    for (int peer : steady::cuda_ids()) {
      const Place place = {-1, gpu, peer};
      add_route("cudaMemcpyAsync_GPUToGPU", place, plain);
      if (gpu == peer) continue;
      int there, back;
      check(cudaDeviceCanAccessPeer(&there, gpu, peer));
      check(cudaDeviceCanAccessPeer(&back, peer, gpu));
      if (!there || !back) continue;
      add_route("cudaMemcpyAsync_GPUToGPUPeer", place, direct);
      add_route("ZeroCopy_GPUToGPU", place, with(direct, &Route::by_kernel));
      if (gpu < peer) add_route("cudaMemcpyAsync_Duplex_GPUGPUPeer", place, with(direct, &Route::duplex));
    }
}

STEADY_AFTER_INIT(register_host_copies);
STEADY_AFTER_INIT(register_gpu_copies);

} // namespace
