// Evicting data from the CPU's caches, on x86-64, POWER and 64-bit Arm. Header only.
#pragma once

#include <cstddef>
#include <cstdint>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace steady {

// Evict the line that holds `*address` from every cache. Finished only after barrier_all().
inline void flush(const void *address) {
#if defined(__x86_64__)
  // Each clflush waits for the one before, which makes a large buffer take seconds.
  static const bool has_clflushopt = [] {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && ebx & bit_CLFLUSHOPT;
  }();
  if (has_clflushopt) asm volatile("clflushopt (%0)" : : "r"(address) : "memory");
  else asm volatile("clflush (%0)" : : "r"(address) : "memory");
#elif defined(__powerpc64__)
  asm volatile("dcbf 0, %0" : : "r"(address) : "memory");
#elif defined(__aarch64__)
  asm volatile("dc civac, %0" : : "r"(address) : "memory");
#else
#error "steady/cache.hpp knows no flush instruction for this processor"
#endif
}

inline void barrier_all() {
#if defined(__x86_64__)
  asm volatile("mfence" : : : "memory");
#elif defined(__powerpc64__)
  asm volatile("sync" : : : "memory");
#elif defined(__aarch64__)
  asm volatile("dsb sy" : : : "memory");
#endif
}

// Evict every line that the range touches, and wait for that.
inline void flush_all(const void *start, std::size_t bytes) {
  constexpr std::uintptr_t SHORTEST_LINE = 64;
  const auto first = reinterpret_cast<std::uintptr_t>(start);
  if (bytes == 0) return;
  barrier_all();
  for (auto line = first - first % SHORTEST_LINE; line < first + bytes; line += SHORTEST_LINE)
    flush(reinterpret_cast<const void *>(line));
  barrier_all();
}

} // namespace steady
