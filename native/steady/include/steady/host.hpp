// The host's settings. This part needs only the C++ standard library.
//
// Each change is written to a journal on disk before it is made. It is undone at exit and on
// a fatal signal; after SIGKILL, by `phasepoint steady restore` or the next change.
// Call these functions from one thread.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace steady {

enum class Result { SUCCESS, NO_PERMISSION, NOT_SUPPORTED, IN_USE, UNKNOWN };
const char *get_string(Result result);

namespace cpus {
std::vector<int> allowed();
// Up to `count` allowed CPUs: whole cores before their siblings, on as few NUMA nodes as possible.
std::vector<int> choose(std::size_t count);
Result pin(const std::vector<int> &cpus);
} // namespace cpus

namespace turbo {
struct State {
  bool enabled = false;
};
bool can_modify();
Result get_state(State *state);
Result set_state(const State &state);
Result enable();
Result disable();
} // namespace turbo

// These act on the CPUs that the calling thread may use.
namespace governor {
struct State {
  std::map<int, std::string> governors;
};
bool can_modify();
Result get_state(State *state);
Result set_state(const State &state);
Result set_state_maximum(); // performance
Result set_state_minimum(); // powersave
Result record();
Result restore(); // to the state at record()
} // namespace governor

namespace gpu_clock {
// `gpu` is nvidia-smi's index or UUID. The driver can't report an earlier lock, so undoing unlocks.
Result lock(const std::string &gpu, unsigned megahertz);
} // namespace gpu_clock

// Turn turbo off and select `performance`. Returns a sentence for each that could not be set.
std::vector<std::string> tune();

Result restore_own_changes();
// Undo what a killed process left in the journal.
Result restore_leftovers();
std::string journal_path();

} // namespace steady
