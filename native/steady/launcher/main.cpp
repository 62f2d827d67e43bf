// The program behind `phasepoint steady`, which checks the user's words and passes them on:
//   steady show [--json] | restore | [--KEY=VALUE | --tune]... -- COMMAND...
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "steady/host.hpp"
#ifdef STEADY_WITH_NUMA
#include "steady/numa.hpp"
#endif

namespace {

using steady::Result;
using Sentences = std::vector<std::string>;

[[noreturn]] void fail(const std::string &message) {
  std::fprintf(stderr, "error: %s\n", message.c_str());
  std::exit(2);
}

std::string joined(const std::vector<int> &cpus) {
  std::string text;
  for (int cpu : cpus) text += (text.empty() ? "" : ",") + std::to_string(cpu);
  return text;
}

std::string json_list(const Sentences &texts) {
  std::string list;
  for (const std::string &text : texts) {
    list += list.empty() ? "\"" : ", \"";
    for (char c : text) list += c == '"' || c == '\\' || (c >= 0 && c < ' ') ? '?' : c;
    list += '"';
  }
  return "[" + list + "]";
}

struct Host {
  const char *turbo = "unknown";
  std::map<std::string, std::vector<int>> cpus_by_governor;

  Host() {
    if (steady::turbo::State state; steady::turbo::get_state(&state) == Result::SUCCESS)
      turbo = state.enabled ? "on" : "off";
    steady::governor::State state;
    steady::governor::get_state(&state);
    for (const auto &[cpu, name] : state.governors) cpus_by_governor[name].push_back(cpu);
  }

  void write_json(std::FILE *file, const Sentences &problems) const {
    Sentences governors;
    for (const auto &entry : cpus_by_governor) governors.push_back(entry.first);
    std::fprintf(file,
                 R"({"format_version": 1, "cpus": [%s], "turbo": "%s", "governors": %s, )"
                 R"("problems": %s})"
                 "\n",
                 joined(steady::cpus::allowed()).c_str(), turbo, json_list(governors).c_str(),
                 json_list(problems).c_str());
  }

  bool clocks_vary() const {
    return !std::strcmp(turbo, "on") ||
           cpus_by_governor.size() > cpus_by_governor.count("performance");
  }
};

bool journal_exists() { return access(steady::journal_path().c_str(), F_OK) == 0; }

int show(bool as_json) {
  const Host host;
  if (as_json) return host.write_json(stdout, {}), 0;
  const auto rights = [](bool can) { return can ? "you can change it" : "you can't change it"; };
  std::printf("CPUs      %s\n", joined(steady::cpus::allowed()).c_str());
  std::printf("turbo     %s (%s)\n", host.turbo, rights(steady::turbo::can_modify()));
  for (const auto &[name, cpus] : host.cpus_by_governor)
    std::printf("governor  %s on CPUs %s (%s)\n", name.c_str(), joined(cpus).c_str(),
                rights(steady::governor::can_modify()));
  if (host.cpus_by_governor.empty()) std::printf("governor  unknown (%s)\n", rights(false));
  if (journal_exists())
    std::printf("changes   listed in %s; if their run was killed, use `phasepoint steady restore`\n",
                steady::journal_path().c_str());
  return 0;
}

int restore() {
  const std::string journal = steady::journal_path();
  if (!journal_exists()) return std::printf("nothing to restore: no %s\n", journal.c_str()), 0;
  if (const Result result = steady::restore_leftovers(); result != Result::SUCCESS)
    fail("could not restore the settings in " + journal + ": " + get_string(result));
  return std::puts("restored the earlier settings"), 0;
}

[[noreturn]] void become(char **command) {
  execvp(command[0], command);
  const int reason = errno;
  std::fprintf(stderr, "error: %s: %s\n", command[0], std::strerror(reason));
  _exit(reason == ENOENT ? 127 : 126);
}

// Pass signals on, outlive the command so as to restore, then end as it ended.
int supervise(char **command) {
  sigset_t awaited, earlier;
  sigemptyset(&awaited);
  for (int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2})
    sigaddset(&awaited, signal);
  signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &awaited, &earlier);
  const pid_t child = fork();
  if (child < 0) fail(std::string("could not start the command: ") + std::strerror(errno));
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &earlier, nullptr);
    become(command);
  }
  int status = 0;
  while (waitpid(child, &status, WNOHANG) != child) {
    siginfo_t sender;
    const int signal = sigwaitinfo(&awaited, &sender);
    // The terminal sends its keys' signals to the command itself.
    if (signal > 0 && signal != SIGCHLD && (sender.si_code != SI_KERNEL || signal == SIGHUP))
      kill(child, signal);
  }
  if (const Result result = steady::restore_own_changes(); result != Result::SUCCESS)
    std::fprintf(stderr, "warning: could not restore the settings in %s: %s\n",
                 steady::journal_path().c_str(), get_string(result));
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  prctl(PR_SET_DUMPABLE, 0); // our core would replace the command's
  signal(WTERMSIG(status), SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &awaited, nullptr);
  raise(WTERMSIG(status));
  return 128 + WTERMSIG(status);
}

using Options = std::map<std::string, Sentences>;

void place(Options &options, Sentences &problems) {
#ifdef STEADY_WITH_NUMA
  for (const std::string &node : options["--numa"]) {
    const std::vector<int> nodes = steady::numa::ids();
    if (!std::count(nodes.begin(), nodes.end(), std::stoi(node)))
      fail("--numa is " + node + ", but the NUMA nodes here are " + joined(nodes));
    if (const Result result = steady::numa::bind_node(std::stoi(node)); result != Result::SUCCESS)
      problems.push_back("could not bind to NUMA node " + node + ": " + get_string(result));
  }
#endif
  const std::vector<int> allowed = steady::cpus::allowed();
  std::vector<int> chosen;
  for (const std::string &cpu : options["--cpu"]) {
    chosen.push_back(std::stoi(cpu));
    if (!std::count(allowed.begin(), allowed.end(), chosen.back()))
      fail("--cpus names CPU " + cpu + ", but this process may use only " + joined(allowed));
  }
  for (const std::string &count : options["--cores"]) {
    chosen = steady::cpus::choose(std::stoul(count));
    if (chosen.size() < std::stoul(count))
      problems.push_back("could not pin to " + count + " CPUs: only " +
                         std::to_string(chosen.size()) + " may be used");
  }
  if (chosen.empty()) return;
  if (const Result result = steady::cpus::pin(chosen); result != Result::SUCCESS)
    problems.push_back("could not pin to CPUs " + joined(chosen) + ": " + get_string(result));
}

int launch(Options options, char **command) {
  Sentences problems;
  place(options, problems);
  const bool tuned = options.count("--tune"), changes = tuned || options.count("--gpu-clock");
  if (tuned)
    for (const std::string &problem : steady::tune()) problems.push_back(problem);
  for (const std::string &choice : options["--gpu-clock"]) {
    const std::string gpu = choice.substr(0, choice.rfind(':'));
    const Result result = steady::gpu_clock::lock(gpu, std::stoul(choice.substr(gpu.size() + 1)));
    if (result != Result::SUCCESS)
      problems.push_back("could not lock the clock of GPU " + gpu + ": " + get_string(result));
  }
  for (const std::string &problem : problems) std::fprintf(stderr, "warning: %s\n", problem.c_str());

  const Host host;
  for (const std::string &path : options["--record"]) {
    std::FILE *file = std::fopen(path.c_str(), "w");
    if (!file) fail(path + ": " + std::strerror(errno));
    host.write_json(file, problems);
    std::fclose(file);
  }
  if (!tuned && options["--record"].empty() && host.clocks_vary())
    std::fputs("warning: turbo or the governor lets the CPU's clock vary; --tune fixes it\n", stderr);
  if (!changes) become(command);
  return supervise(command);
}

} // namespace

int main(int count, char **words) {
  if (count > 1 && !std::strcmp(words[1], "show")) return show(count > 2);
  if (count > 1 && !std::strcmp(words[1], "restore")) return restore();
  Options options;
  for (int i = 1; i + 1 < count; ++i) {
    const std::string word = words[i];
    if (word == "--") return launch(options, words + i + 1);
    const std::size_t equals = word.find('=');
    options[word.substr(0, equals)].push_back(word.substr(equals + 1));
  }
  fail("no command to run; see `phasepoint steady --help`");
}
