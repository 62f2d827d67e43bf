// NUMA placement of the calling thread, over libnuma. Without NUMA there is one node, 0.
#pragma once

#include <vector>

#include "steady/host.hpp"

namespace steady::numa {

bool available();
// The nodes whose memory this process may use.
std::vector<int> ids();
inline std::vector<int> mems() { return ids(); }
inline int node_count() { return static_cast<int>(ids().size()); }
// Those of the node's CPUs that the process was started with.
std::vector<int> cpus_in_node(int node);

// Run on the node's CPUs, if it has any, and allocate there. -1 unbinds.
Result bind_node(int node);

// Binds until the end of the scope, then puts back the CPUs and memory policy that it found.
class ScopedBind {
public:
  explicit ScopedBind(int node);
  ~ScopedBind();
  ScopedBind(const ScopedBind &) = delete;
  ScopedBind &operator=(const ScopedBind &) = delete;

  Result result() const { return result_; }

private:
  std::vector<int> cpus_;
  std::vector<unsigned long> nodes_;
  int policy_ = -1;
  Result result_;
};

} // namespace steady::numa
