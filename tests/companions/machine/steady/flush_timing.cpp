// Prints the fastest walk over a small chain, in nanoseconds a load: warm, flushed, and after
// flushing only the variable that points to it.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <steady/cache.hpp>
#include <vector>

// An odd number of lines apart, beyond the reach of the adjacent-line prefetchers.
struct alignas(64) Link {
  Link *volatile next;
  char gap[64 * 65 - sizeof(Link *)];
};

int main() {
  std::vector<Link> links(128);
  std::vector<Link *> order;
  for (Link &link : links) order.push_back(&link);
  std::shuffle(order.begin(), order.end(), std::mt19937(1));
  for (size_t i = 0; i < order.size(); ++i) order[i]->next = order[(i + 1) % order.size()];
  Link *link = links.data();
  const auto fastest_after = [&](auto prepare) {
    double fastest = 1e9;
    for (int round = 0; round < 50; ++round) {
      prepare();
      const auto start = std::chrono::steady_clock::now();
      for (size_t i = 0; i < links.size(); ++i) link = link->next;
      const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
      fastest = std::min(fastest, taken.count() / links.size());
    }
    std::printf("%.2f ", fastest);
  };
  fastest_after([] {});
  fastest_after([&] { steady::flush_all(links.data(), links.size() * sizeof(Link)); });
  fastest_after([&] { steady::flush_all(&link, sizeof link); });
}
