// Google Benchmark on a steadied machine:
//
//   STEADY_AFTER_INIT(register_mine);
//   int main(int argc, char **argv) { steady::initialize(&argc, argv); steady::run(); steady::finalize(); }
#pragma once

#include <benchmark/benchmark.h>

#include <vector>

#include "steady/cache.hpp"
#include "steady/host.hpp"
#include "steady/numa.hpp"

namespace steady {

// Reads --cuda ID, --numa ID (both repeatable), --tune and every --benchmark_* flag, then calls
// the STEADY_AFTER_INIT functions. Other words stay in argv. A bad value exits with status 2.
void initialize(int *argc, char **argv);
// Returns how many benchmarks ran.
std::size_t run();
// Puts back any settings that were changed.
void finalize();
[[noreturn]] void safe_exit(int status);

// What --cuda and --numa chose; all that there are by default.
const std::vector<int> &cuda_ids();
const std::vector<int> &numa_ids();

// Names a span of time for Nsight Systems. Does nothing in a build without CUDA.
class NvtxRange {
public:
  explicit NvtxRange(const char *name);
  ~NvtxRange();
  NvtxRange(const NvtxRange &) = delete;
  NvtxRange &operator=(const NvtxRange &) = delete;
};

// bind_node for the calling thread and each thread of its OpenMP team, which may exist already.
Result bind_openmp_team(int node);

bool after_init(void (*function)());

} // namespace steady

#define STEADY_AFTER_INIT(function) \
  [[maybe_unused]] static const bool steady_after_init_##function = steady::after_init(function)
