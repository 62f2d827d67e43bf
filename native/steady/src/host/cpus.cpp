#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <tuple>

#include "steady/host.hpp"
#include "sysfs.hpp"

namespace steady::cpus {
namespace {

// cpu_set_t alone stops at 1,024 CPUs.
struct Mask {
  static constexpr int CPUS = 16 * CPU_SETSIZE;
  cpu_set_t sets[16] = {};
};

long number_in(int cpu, const char *file, long otherwise) {
  std::string text;
  const bool found = sysfs::read(sysfs::cpu_path(cpu, file), &text) == Result::SUCCESS;
  return found ? std::atol(text.c_str()) : otherwise;
}

int node_of(int cpu) {
  std::error_code no_folder;
  for (const auto &entry : std::filesystem::directory_iterator(sysfs::cpu_path(cpu, ""), no_folder))
    if (const std::string name = entry.path().filename(); name.rfind("node", 0) == 0)
      return std::atoi(name.c_str() + 4);
  return 0;
}

} // namespace

std::vector<int> allowed() {
  Mask mask;
  sched_getaffinity(0, sizeof mask, mask.sets);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < Mask::CPUS; ++cpu)
    if (CPU_ISSET_S(cpu, sizeof mask, mask.sets)) cpus.push_back(cpu);
  return cpus;
}

std::vector<int> choose(std::size_t count) {
  std::map<long, int> threads_seen;
  std::vector<std::tuple<int, int, long, bool, int>> ranked;
  for (int cpu : allowed()) {
    const long core = number_in(cpu, "topology/thread_siblings_list", cpu);
    // Fast cores go before efficient ones, and core 0, which takes most interrupts, goes last.
    ranked.emplace_back(threads_seen[core]++, node_of(cpu),
                        -number_in(cpu, "cpufreq/cpuinfo_max_freq", 0), core == 0, cpu);
  }
  std::sort(ranked.begin(), ranked.end());
  ranked.resize(std::min(count, ranked.size()));
  std::vector<int> chosen;
  for (const auto &entry : ranked) chosen.push_back(std::get<4>(entry));
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

Result pin(const std::vector<int> &cpus) {
  Mask mask;
  for (int cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.sets);
  return sched_setaffinity(0, sizeof mask, mask.sets) == 0 ? Result::SUCCESS : sysfs::from_errno();
}

} // namespace steady::cpus
