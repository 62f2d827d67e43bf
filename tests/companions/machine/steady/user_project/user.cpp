// A user's program. A word that is left over after the library's flags picks something to show.
#include <numaif.h>
#include <omp.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <steady/steady.hpp>

namespace {

void register_sums() {
  for (int node : steady::numa_ids())
    benchmark::RegisterBenchmark(("sum/" + std::to_string(node)).c_str(), [=](benchmark::State &state) {
      const steady::numa::ScopedBind binding(node);
      for (auto _ : state) benchmark::ClobberMemory();
    })->Iterations(10);
}
STEADY_AFTER_INIT(register_sums);

void print_binding() {
  int policy = -1;
  get_mempolicy(&policy, nullptr, 0, nullptr, 0);
  std::cout << policy << ' ' << steady::cpus::allowed().size() << '\n';
}

void show_scoped_bind() {
  const int node = steady::numa_ids()[0];
  const unsigned long mask = 1UL << node;
  set_mempolicy(MPOL_INTERLEAVE, &mask, 64);
  steady::cpus::pin({steady::cpus::allowed()[0]});
  print_binding();
  {
    const steady::numa::ScopedBind binding(node);
    print_binding();
  }
  print_binding();
}

void show_team_binding() {
#pragma omp parallel
  benchmark::ClobberMemory();
  steady::bind_openmp_team(steady::numa_ids()[0]);
#pragma omp parallel
#pragma omp critical
  print_binding();
}

void show_governors() {
  using namespace steady::governor;
  const auto print = [](steady::Result result) {
    State state;
    get_state(&state);
    std::cout << get_string(result) << ':' << state.governors.rbegin()->second << '\n';
  };
  print(record());
  print(set_state_minimum());
  print(restore());
}

} // namespace

int main(int argc, char **argv) {
  steady::initialize(&argc, argv);
  const std::string action = argc > 1 ? argv[1] : "";
  if (action == "wait") pause();
  else if (action == "crash") std::abort();
  else if (action == "exit") std::exit(3);
  else if (action == "bind") show_scoped_bind();
  else if (action == "team") show_team_binding();
  else if (action == "governors") show_governors();
  else steady::run();
  steady::finalize();
}
