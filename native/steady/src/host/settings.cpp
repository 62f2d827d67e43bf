#include <unistd.h>

#include "journal.hpp"
#include "steady/host.hpp"
#include "sysfs.hpp"

namespace steady {
namespace {

struct TurboSwitch {
  std::string path;
  const char *on, *off;
};

TurboSwitch turbo_switch() {
  const std::string intel = sysfs::cpu_path("intel_pstate/no_turbo");
  if (access(intel.c_str(), F_OK) == 0) return {intel, "0", "1"};
  return {sysfs::cpu_path("cpufreq/boost"), "1", "0"};
}

std::string governor_path(int cpu) { return sysfs::cpu_path(cpu, "cpufreq/scaling_governor"); }

Result set_all_governors(const char *name) {
  governor::State state;
  for (int cpu : cpus::allowed()) state.governors[cpu] = name;
  return governor::set_state(state);
}

governor::State recorded_governors;

} // namespace

bool turbo::can_modify() { return sysfs::probe_writable(turbo_switch().path) == Result::SUCCESS; }

Result turbo::get_state(State *state) {
  const TurboSwitch turbo = turbo_switch();
  std::string value;
  if (const Result result = sysfs::read(turbo.path, &value); result != Result::SUCCESS)
    return result;
  state->enabled = value == turbo.on;
  return state->enabled || value == turbo.off ? Result::SUCCESS : Result::UNKNOWN;
}

Result turbo::set_state(const State &state) {
  const TurboSwitch turbo = turbo_switch();
  return journal::change_file(turbo.path, state.enabled ? turbo.on : turbo.off);
}

Result turbo::enable() { return set_state({true}); }
Result turbo::disable() { return set_state({false}); }

bool governor::can_modify() {
  for (int cpu : cpus::allowed())
    if (sysfs::probe_writable(governor_path(cpu)) != Result::SUCCESS) return false;
  return true;
}

Result governor::get_state(State *state) {
  Result outcome = Result::SUCCESS;
  state->governors.clear();
  for (int cpu : cpus::allowed()) {
    std::string name;
    const Result result = sysfs::read(governor_path(cpu), &name);
    if (result == Result::SUCCESS) state->governors[cpu] = name;
    else outcome = result;
  }
  return outcome;
}

Result governor::set_state(const State &state) {
  Result outcome = Result::SUCCESS;
  for (const auto &[cpu, name] : state.governors)
    if (const Result result = journal::change_file(governor_path(cpu), name);
        result != Result::SUCCESS)
      outcome = result;
  return outcome;
}

Result governor::set_state_maximum() { return set_all_governors("performance"); }
Result governor::set_state_minimum() { return set_all_governors("powersave"); }
Result governor::record() { return get_state(&recorded_governors); }

Result governor::restore() {
  return recorded_governors.governors.empty() ? Result::UNKNOWN : set_state(recorded_governors);
}

Result gpu_clock::lock(const std::string &gpu, unsigned megahertz) {
  return journal::lock_gpu_clock(gpu, megahertz);
}

std::vector<std::string> tune() {
  std::vector<std::string> problems;
  if (const Result result = turbo::disable(); result != Result::SUCCESS)
    problems.push_back(std::string("could not turn turbo off: ") + get_string(result));
  if (const Result result = governor::set_state_maximum(); result != Result::SUCCESS)
    problems.push_back(std::string("could not select the performance governor: ") +
                       get_string(result));
  return problems;
}

} // namespace steady
