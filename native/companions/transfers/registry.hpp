// Registers benchmarks under Comm|Scope's names and counters.
#pragma once

#include <functional>
#include <string>

#include "steady/steady.hpp"

// Either a NUMA node and a GPU (`peer` is -1), or two GPUs (`numa` is -1).
struct Place {
  int numa, gpu, peer;
};

std::vector<Place> host_places();

using Body = std::function<void(benchmark::State &, Place)>;
using SizedBody = std::function<void(benchmark::State &, Place, size_t bytes)>;

// The body reports its own times; an exception marks the benchmark as failed.
benchmark::internal::Benchmark *add(const std::string &name, Place place, Body body);
// Once for each power of two from 2^8 B to 2^`largest_log2` B or a sixteenth of the memory.
void add_sizes(const std::string &name, Place place, int largest_log2, int directions, SizedBody body);

bool any_failed();
