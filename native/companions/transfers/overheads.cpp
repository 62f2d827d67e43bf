// What the host pays to launch kernels and graphs, and to wait for them.
#include "kernels.hpp"
#include "registry.hpp"
#include "resources.hpp"

namespace {

// The stream is drained between calls, outside the timing, so that its queue never fills.
template <typename Call> void time_call(benchmark::State &state, const Stream &stream, Call call) {
  call(), stream.wait();
  for (auto _ : state) state.SetIterationTime(host_seconds(call)), stream.wait();
}

std::shared_ptr<CUgraph_st> chain_of_kernels(const Stream &stream, int64_t kernels) {
  cudaGraph_t graph;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  for (int64_t i = 0; i < kernels; ++i) launch_empty(stream);
  check(cudaStreamEndCapture(stream, &graph));
  return {graph, cudaGraphDestroy};
}

std::shared_ptr<CUgraphExec_st> instantiate(cudaGraph_t graph) {
  cudaGraphExec_t runnable;
  check(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
  return {runnable, cudaGraphExecDestroy};
}

void kernel_launch(benchmark::State &state, Place place) {
  const Stream stream(place.gpu);
  time_call(state, stream, [&] { launch_empty(stream); });
}

void kernel_round_trip(benchmark::State &state, Place place) {
  const Stream stream(place.gpu);
  time_call(state, stream, [&] { launch_empty(stream), stream.wait(); });
}

void device_synchronize(benchmark::State &state, Place place) {
  time_call(state, Stream(place.gpu), [] { check(cudaDeviceSynchronize()); });
}

void stream_synchronize(benchmark::State &state, Place place) {
  const Stream stream(place.gpu);
  time_call(state, stream, [&] { check(cudaStreamSynchronize(stream)); });
}

void graph_launch(benchmark::State &state, Place place) {
  const Stream stream(place.gpu);
  const auto runnable = instantiate(chain_of_kernels(stream, state.range(0)).get());
  time_call(state, stream, [&] { check(cudaGraphLaunch(runnable.get(), stream)); });
}

void graph_instantiate(benchmark::State &state, Place place) {
  const auto graph = chain_of_kernels(Stream(place.gpu), state.range(0));
  for (auto _ : state) {
    std::shared_ptr<CUgraphExec_st> destroyed_after_timing;
    state.SetIterationTime(host_seconds([&] { destroyed_after_timing = instantiate(graph.get()); }));
  }
}

void register_overheads() {
  for (Place place : host_places()) {
    add("cudart_kernel", place, kernel_launch);
    add("cudart_kernel_sync", place, kernel_round_trip);
    add("cudaDeviceSynchronize", place, device_synchronize);
    add("cudaStreamSynchronize", place, stream_synchronize);
    for (auto *graphs : {add("cudart_cudaGraphLaunch_kernel", place, graph_launch),
                         add("cudart_cudaGraphInstantiate_kernel", place, graph_instantiate)})
      graphs->ArgName("kernels")->Arg(1)->Arg(10)->Arg(100);
  }
}

STEADY_AFTER_INIT(register_overheads);

} // namespace
