// The journal is text: "phasepoint-steady 1 BOOT_ID", then one "KIND\tTARGET\tVALUE" per change.
// Its owner holds flock on it, so an unlocked journal is one that a killed process left.
#include "journal.hpp"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "sysfs.hpp"

namespace steady {
namespace {

const char FORMAT[] = "phasepoint-steady 1 ";
const char FILE_KIND[] = "file", GPU_KIND[] = "gpu-clock";

// A file and its earlier value, or a GPU and the nvidia-smi that locked it.
struct Change {
  std::string kind, target, value;
  const Change *earlier;
};

// Never freed: a signal handler on another thread may be reading them.
std::atomic<const Change *> newest{nullptr};
const char *held_path = nullptr;
int held = -1;
pid_t owner = 0;
struct sigaction previous_actions[NSIG];

// Safe in a signal handler, which NVML is not.
Result nvidia_smi(const char *program, const char *gpu, const char *action) {
  const char *const words[] = {program, "-i", gpu, action, nullptr};
  const int silence = open("/dev/null", O_WRONLY | O_CLOEXEC);
  const pid_t child = vfork();
  if (child == 0) {
    dup2(silence, STDOUT_FILENO);
    execv(program, const_cast<char *const *>(words));
    _exit(127);
  }
  close(silence);
  int status = -1;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {}
  switch (WIFEXITED(status) ? WEXITSTATUS(status) : -1) {
  case 0: return Result::SUCCESS;
  case 3: return Result::NOT_SUPPORTED;
  case 4: return Result::NO_PERMISSION;
  default: return Result::UNKNOWN;
  }
}

// Safe in a signal handler. The journal stays if anything could not be put back.
Result undo_and_release() {
  if (held < 0 || getpid() != owner) return Result::SUCCESS;
  Result outcome = Result::SUCCESS;
  for (const Change *change = newest; change; change = change->earlier) {
    const char *target = change->target.c_str(), *value = change->value.c_str();
    const Result result = change->kind == GPU_KIND ? nvidia_smi(value, target, "--reset-gpu-clocks")
                                                   : sysfs::write(target, value);
    if (result != Result::SUCCESS) outcome = result;
  }
  newest = nullptr;
  if (outcome == Result::SUCCESS) unlink(held_path);
  close(held);
  held = -1;
  return outcome;
}

void undo_then_deliver(int signal) {
  undo_and_release();
  sigaction(signal, &previous_actions[signal], nullptr);
  raise(signal);
}

void undo_at_any_end() {
  [[maybe_unused]] static const int once = std::atexit([] { undo_and_release(); });
  struct sigaction action = {};
  action.sa_handler = undo_then_deliver;
  sigfillset(&action.sa_mask);
  for (int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXCPU, SIGABRT, SIGSEGV, SIGBUS,
                     SIGFPE, SIGILL}) {
    struct sigaction current;
    sigaction(signal, nullptr, &current);
    if (current.sa_handler != SIG_IGN && current.sa_handler != undo_then_deliver)
      sigaction(signal, &action, &previous_actions[signal]);
  }
}

std::string header() {
  std::string boot;
  sysfs::read("/proc/sys/kernel/random/boot_id", &boot);
  return FORMAT + boot;
}

Result take_lock(int flags) {
  const std::string path = journal_path();
  for (;;) {
    const int file = open(path.c_str(), flags | O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0644);
    if (file < 0) return sysfs::from_errno();
    if (flock(file, LOCK_EX | LOCK_NB) != 0) {
      close(file);
      return Result::IN_USE;
    }
    struct stat facts;
    if (fstat(file, &facts) == 0 && facts.st_nlink == 0) { // its owner has just finished
      close(file);
      continue;
    }
    held_path = (new std::string(path))->c_str();
    owner = getpid();
    held = file;
    return Result::SUCCESS;
  }
}

Result undo_leftovers() {
  const Result locked = take_lock(0);
  if (locked != Result::SUCCESS) return locked == Result::NOT_SUPPORTED ? Result::SUCCESS : locked;
  std::ifstream text(held_path);
  std::string first, kind, target, value;
  if (std::getline(text, first) && first.rfind(FORMAT, 0) != 0) {
    std::fprintf(stderr, "warning: %s is not a journal that this version can read\n", held_path);
    close(held);
    held = -1;
    return Result::UNKNOWN;
  }
  // A reboot has reset the settings, and a line without its end was never acted on.
  if (first == header())
    while (std::getline(text, kind, '\t') && std::getline(text, target, '\t') &&
           std::getline(text, value) && !text.eof())
      newest = new Change{kind, target, value, newest};
  return undo_and_release();
}

Result append(const std::string &line) {
  const std::string text = line + "\n";
  if (write(held, text.data(), text.size()) == static_cast<ssize_t>(text.size()) && !fsync(held))
    return Result::SUCCESS;
  return sysfs::from_errno();
}

Result open_journal() {
  if (held >= 0) return getpid() == owner ? Result::SUCCESS : Result::IN_USE;
  if (const Result result = undo_leftovers(); result != Result::SUCCESS) return result;
  std::error_code reported_by_open;
  std::filesystem::create_directories(std::filesystem::path(journal_path()).parent_path(),
                                      reported_by_open);
  if (const Result result = take_lock(O_CREAT); result != Result::SUCCESS) {
    if (result == Result::IN_USE) return result;
    std::fprintf(stderr, "warning: could not save the earlier state in %s\n",
                 journal_path().c_str());
    return result == Result::NOT_SUPPORTED ? Result::UNKNOWN : result;
  }
  undo_at_any_end();
  return append(header());
}

template <typename Act>
Result journalled(const char *kind, const std::string &target, const std::string &value, Act act) {
  const off_t length = lseek(held, 0, SEEK_END);
  const Change *earlier = newest;
  Result result = append(kind + ("\t" + target) + "\t" + value);
  if (result == Result::SUCCESS) {
    newest = new Change{kind, target, value, earlier};
    result = act();
  }
  // Undoing what was refused would be refused too, and the journal would never be cleared.
  if (result != Result::SUCCESS && ftruncate(held, length) == 0) newest = earlier;
  return result;
}

std::string find_on_path(const std::string &program) {
  const char *path = std::getenv("PATH");
  std::istringstream folders(path ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');)
    if (const std::string file = folder + "/" + program; access(file.c_str(), X_OK) == 0)
      return std::filesystem::absolute(file);
  return "";
}

} // namespace

std::string journal_path() {
  if (const char *chosen = std::getenv("PHASEPOINT_STEADY_JOURNAL"); chosen && *chosen)
    return chosen;
  const char *home = std::getenv("HOME");
  if (geteuid() == 0 || !home) return "/var/lib/phasepoint/steady.journal";
  char host[256] = {}; // clusters share home folders
  gethostname(host, sizeof host - 1);
  return std::string(home) + "/.local/state/phasepoint/steady-" + host + ".journal";
}

Result restore_own_changes() { return undo_and_release(); }
Result restore_leftovers() { return undo_leftovers(); }

Result journal::change_file(const std::string &path, const std::string &value) {
  std::string earlier;
  Result result = sysfs::read(path, &earlier);
  if (result != Result::SUCCESS) return result;
  if (const Result writable = sysfs::probe_writable(path); writable != Result::SUCCESS)
    return earlier == value ? Result::SUCCESS : writable;
  // Opening the journal may undo a killed run's changes, so the value is read again.
  if ((result = open_journal()) != Result::SUCCESS) return result;
  if ((result = sysfs::read(path, &earlier)) != Result::SUCCESS || earlier == value) return result;
  return journalled(FILE_KIND, std::filesystem::absolute(path), earlier,
                    [&] { return sysfs::write(path.c_str(), value.c_str()); });
}

Result journal::lock_gpu_clock(const std::string &gpu, unsigned megahertz) {
  const std::string program = find_on_path("nvidia-smi"), clock = std::to_string(megahertz);
  if (program.empty()) return Result::NOT_SUPPORTED;
  if (const Result result = open_journal(); result != Result::SUCCESS) return result;
  const std::string action = "--lock-gpu-clocks=" + clock + "," + clock;
  return journalled(GPU_KIND, gpu, program,
                    [&] { return nvidia_smi(program.c_str(), gpu.c_str(), action.c_str()); });
}

} // namespace steady
