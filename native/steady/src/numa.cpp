#include "steady/numa.hpp"

#include <numa.h>
#include <numaif.h>

#include <climits>

#include "host/sysfs.hpp"

namespace steady::numa {
namespace {

constexpr int WORD_BITS = sizeof(unsigned long) * CHAR_BIT;

// Taken before main, so that unbinding stays inside what taskset or a scheduler gave.
const std::vector<int> &starting_cpus() {
  static const std::vector<int> cpus = cpus::allowed();
  return cpus;
}
[[maybe_unused]] const auto &taken_at_start = starting_cpus();

std::vector<unsigned long> empty_mask() {
  return std::vector<unsigned long>(numa_num_possible_nodes() / WORD_BITS + 1);
}

// numa_set_membind would print its failure and return nothing.
Result set_policy(int policy, const std::vector<unsigned long> &nodes) {
  const bool done = set_mempolicy(policy, nodes.data(), nodes.size() * WORD_BITS) == 0;
  return done ? Result::SUCCESS : sysfs::from_errno();
}

} // namespace

bool available() { return numa_available() >= 0; }

std::vector<int> ids() {
  if (!available()) return {0};
  std::vector<int> nodes;
  bitmask *allowed = numa_get_mems_allowed();
  for (int node = 0; node <= numa_max_node(); ++node)
    if (numa_bitmask_isbitset(allowed, node)) nodes.push_back(node);
  numa_bitmask_free(allowed);
  return nodes;
}

std::vector<int> cpus_in_node(int node) {
  std::vector<int> cpus;
  const bool has_numa = available();
  for (int cpu : starting_cpus())
    if ((has_numa ? numa_node_of_cpu(cpu) : 0) == node) cpus.push_back(cpu);
  return cpus;
}

Result bind_node(int node) {
  if (node < -1 || node > (available() ? numa_max_node() : 0)) return Result::NOT_SUPPORTED;
  if (available()) {
    std::vector<unsigned long> nodes = empty_mask();
    if (node >= 0) nodes[node / WORD_BITS] = 1UL << node % WORD_BITS;
    const Result result = set_policy(node < 0 ? MPOL_DEFAULT : MPOL_BIND, nodes);
    if (result != Result::SUCCESS) return result;
  }
  const std::vector<int> cpus = node < 0 ? starting_cpus() : cpus_in_node(node);
  return cpus.empty() ? Result::SUCCESS : cpus::pin(cpus);
}

ScopedBind::ScopedBind(int node) : cpus_(cpus::allowed()) {
  if (available()) {
    nodes_ = empty_mask();
    get_mempolicy(&policy_, nodes_.data(), nodes_.size() * WORD_BITS, nullptr, 0);
  }
  result_ = bind_node(node);
}

ScopedBind::~ScopedBind() {
  if (policy_ >= 0) set_policy(policy_, nodes_);
  cpus::pin(cpus_);
}

} // namespace steady::numa
