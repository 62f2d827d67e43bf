// The program behind `phasepoint transfers`.
#include <cstdio>
#include <exception>

#include "registry.hpp"

namespace {

// Google Benchmark 1.8 brought both SkipWithMessage and the unit, which 1.7 refuses.
template <typename State, auto = &State::SkipWithMessage> const char *seconds_unit(State *) {
  return "s";
}
const char *seconds_unit(...) { return ""; }

} // namespace

int main(int argc, char **argv) {
  // Defaults, which the user's later flags override: every second size to 256 MiB, briefly.
  std::string filter = "--benchmark_filter=(/[0-9]+|kernels:[0-9]+|:8|:[12][02468])/manual_time";
  std::string min_time = std::string("--benchmark_min_time=0.02") +
                         seconds_unit(static_cast<benchmark::State *>(nullptr));
  std::vector<char *> words(argv, argv + argc + 1);
  words.insert(words.begin() + 1, {filter.data(), min_time.data()});
  int count = argc + 2;
  try {
    steady::initialize(&count, words.data());
  } catch (const std::exception &error) {
    std::fprintf(stderr, "error: CUDA: %s\n", error.what());
    steady::safe_exit(2);
  }
  if (benchmark::ReportUnrecognizedArguments(count, words.data())) steady::safe_exit(2);
  if (steady::cuda_ids().empty()) {
    std::fputs("error: the transfer benchmarks need an NVIDIA GPU, and none is visible\n", stderr);
    steady::safe_exit(2);
  }
  const bool ran = steady::run() > 0;
  steady::safe_exit(!ran ? 2 : any_failed() ? 1 : 0);
}
