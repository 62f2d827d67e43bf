// The pointer chase on the CPU. Answers the requests of chain.hpp.
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>

#include "chain.hpp"

namespace {

constexpr size_t ROOM = size_t(1) << 30, HUGE_PAGE = 2 << 20;
constexpr int SAMPLES = 5, BATCH = 8192;
constexpr uint64_t MOST_WARM_LOADS = 1 << 18;

template <typename Work> double nanoseconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

// Huge pages keep TLB misses, and the colouring of small pages, out of the sweep.
char *reserve() {
  void *area = mmap(nullptr, ROOM + HUGE_PAGE, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (area == MAP_FAILED) throw std::runtime_error("could not reserve 1 GiB of address space");
  char *base = static_cast<char *>(area) + -reinterpret_cast<uintptr_t>(area) % HUGE_PAGE;
  madvise(base, ROOM, MADV_HUGEPAGE);
  return base;
}

void *walk(void *link, uint64_t loads) {
#pragma GCC unroll 16
  for (uint64_t i = 0; i < loads; ++i) link = *static_cast<void *volatile *>(link);
  return link;
}

// Nanoseconds per load, batch by batch: a CPU's clock is too slow to read around one load.
std::string latency(const Request &request) {
  static char *const base = reserve();
  const Chain chain = request.chain("", 0, ROOM);
  void *link = base + chain.offset(0);
  // Writing in the chain's order is itself a round of warming, which long chains make do with.
  for (uint32_t step = 1; step <= chain.links; ++step)
    link = *static_cast<void **>(link) = base + chain.offset(step);
  link = walk(link, std::min(chain.links * request["warm_rounds"], MOST_WARM_LOADS));
  std::vector<double> samples(SAMPLES);
  for (double &sample : samples) sample = nanoseconds_of([&] { link = walk(link, BATCH); }) / BATCH;
  return json_list(samples);
}

// Nanoseconds per cycle: a dependent addition takes one. Some CPUs fold additions of a constant.
std::string cycle() {
  std::vector<double> samples(SAMPLES);
  for (double &sample : samples)
    sample = nanoseconds_of([] {
      uint64_t sum = 0, step = 1;
      asm volatile("" : "+r"(step));
#pragma GCC unroll 32
      for (int i = 0; i < 32 * BATCH; ++i) {
        sum += step;
        asm volatile("" : "+r"(sum));
      }
    }) / (32 * BATCH);
  return json_list(samples);
}

} // namespace

int main() {
  const int cpu = sched_getcpu();
  cpu_set_t *only = CPU_ALLOC(cpu + 1);
  CPU_ZERO_S(CPU_ALLOC_SIZE(cpu + 1), only);
  CPU_SET_S(cpu, CPU_ALLOC_SIZE(cpu + 1), only);
  sched_setaffinity(0, CPU_ALLOC_SIZE(cpu + 1), only);
  return serve([&](const Request &request) {
    if (request.verb == "facts")
      return "{\"cpu\":" + std::to_string(cpu) + ",\"room_bytes\":" + std::to_string(ROOM) + "}";
    if (request.verb == "latency") return latency(request);
    if (request.verb == "cycle") return cycle();
    throw std::runtime_error("no such request: " + request.verb);
  });
}
