#include "steady/steady.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>

#ifdef STEADY_WITH_CUDA
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>
#endif

namespace steady {
namespace {

std::vector<int> chosen_gpus, chosen_nodes;

std::vector<void (*)()> &registrars() {
  static std::vector<void (*)()> functions;
  return functions;
}

std::vector<int> visible_gpus() {
  int count = 0;
#ifdef STEADY_WITH_CUDA
  if (cudaGetDeviceCount(&count) != cudaSuccess) count = 0;
#endif
  std::vector<int> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

// Removes each `FLAG ID` and `FLAG=ID` from `words`.
std::vector<int> take_ids(std::vector<char *> &words, const std::string &flag, const char *things,
                          const std::vector<int> &known) {
  std::vector<int> chosen;
  for (auto word = words.begin() + 1; word != words.end();) {
    std::string value = *word;
    if (value != flag && value.rfind(flag + "=", 0) != 0) {
      ++word;
      continue;
    }
    word = words.erase(word);
    value.erase(0, flag.size() + 1);
    if (value.empty() && word != words.end()) value = *word, word = words.erase(word);
    const auto id = std::find_if(known.begin(), known.end(),
                                 [&](int id) { return std::to_string(id) == value; });
    if (id == known.end()) {
      std::string list;
      for (int id : known) list += (list.empty() ? "" : ", ") + std::to_string(id);
      std::fprintf(stderr, "error: %s is '%s', but the %s here are: %s\n", flag.c_str(),
                   value.c_str(), things, list.empty() ? "none" : list.c_str());
      safe_exit(2);
    }
    if (!std::count(chosen.begin(), chosen.end(), *id)) chosen.push_back(*id);
  }
  return chosen.empty() ? known : chosen;
}

void print_help() {
  std::puts("  --cuda ID   use this GPU (repeatable; default all)\n"
            "  --numa ID   use this NUMA node (repeatable; default all)\n"
            "  --tune      turn turbo off and select the performance governor until the end");
  benchmark::PrintDefaultHelp();
}

void add_context() {
  turbo::State turbo;
  const bool known = turbo::get_state(&turbo) == Result::SUCCESS;
  benchmark::AddCustomContext("turbo", !known ? "unknown" : turbo.enabled ? "on" : "off");
  governor::State state;
  governor::get_state(&state);
  std::string names;
  for (const auto &[cpu, name] : state.governors)
    if (names.find(name) == names.npos) names += (names.empty() ? "" : " ") + name;
  benchmark::AddCustomContext("governor", names.empty() ? "unknown" : names);
#ifdef STEADY_WITH_CUDA
  for (int gpu : chosen_gpus)
    if (cudaDeviceProp properties; cudaGetDeviceProperties(&properties, gpu) == cudaSuccess)
      benchmark::AddCustomContext("gpu_" + std::to_string(gpu), properties.name);
#endif
}

} // namespace

void initialize(int *argc, char **argv) {
  benchmark::Initialize(argc, argv, print_help);
  std::vector<char *> words(argv, argv + *argc);
  chosen_gpus = take_ids(words, "--cuda", "GPUs", visible_gpus());
  chosen_nodes = take_ids(words, "--numa", "NUMA nodes", numa::ids());
  const auto rest = std::remove(words.begin() + 1, words.end(), std::string("--tune"));
  if (rest != words.end())
    for (const std::string &problem : tune()) std::fprintf(stderr, "warning: %s\n", problem.c_str());
  *argc = static_cast<int>(std::copy(words.begin(), rest, argv) - argv);
  argv[*argc] = nullptr;
  add_context();
  for (auto registrar : registrars()) registrar();
}

std::size_t run() {
  const NvtxRange range("steady::run");
  return benchmark::RunSpecifiedBenchmarks();
}

void finalize() {
  benchmark::Shutdown();
  restore_own_changes();
}

void safe_exit(int status) {
  finalize();
  std::exit(status);
}

const std::vector<int> &cuda_ids() { return chosen_gpus; }
const std::vector<int> &numa_ids() { return chosen_nodes; }

#ifdef STEADY_WITH_CUDA
NvtxRange::NvtxRange(const char *name) { nvtxRangePushA(name); }
NvtxRange::~NvtxRange() { nvtxRangePop(); }
#else
NvtxRange::NvtxRange(const char *) {}
NvtxRange::~NvtxRange() {}
#endif

Result bind_openmp_team(int node) {
  Result outcome = Result::SUCCESS;
#pragma omp parallel
  if (const Result result = numa::bind_node(node); result != Result::SUCCESS) {
#pragma omp critical
    outcome = result;
  }
  return outcome;
}

bool after_init(void (*function)()) {
  registrars().push_back(function);
  return true;
}

} // namespace steady
