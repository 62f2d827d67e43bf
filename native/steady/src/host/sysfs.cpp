#include "sysfs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace steady {

const char *get_string(Result result) {
  switch (result) {
  case Result::SUCCESS: return "done";
  case Result::NO_PERMISSION: return "no permission";
  case Result::NOT_SUPPORTED: return "this machine has no such setting";
  case Result::IN_USE: return "another steady run holds the settings";
  default: return "the system refused";
  }
}

namespace sysfs {

std::string cpu_path(const std::string &relative) {
  const char *root = std::getenv("PHASEPOINT_SYSFS");
  return std::string(root && *root ? root : "/sys") + "/devices/system/cpu/" + relative;
}

std::string cpu_path(int cpu, const std::string &relative) {
  return cpu_path("cpu" + std::to_string(cpu) + "/" + relative);
}

Result from_errno() {
  if (errno == EACCES || errno == EPERM || errno == EROFS) return Result::NO_PERMISSION;
  return errno == ENOENT || errno == ENOSYS ? Result::NOT_SUPPORTED : Result::UNKNOWN;
}

Result read(const std::string &path, std::string *first_line) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return from_errno();
  char text[4096] = {};
  const ssize_t length = ::read(file, text, sizeof text - 1);
  close(file);
  first_line->assign(text, std::strcspn(text, "\n"));
  return length > 0 && !first_line->empty() ? Result::SUCCESS : Result::UNKNOWN;
}

Result probe_writable(const std::string &path) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (file < 0) return from_errno();
  close(file);
  return Result::SUCCESS;
}

Result write(const char *path, const char *value) {
  const int file = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
  if (file < 0) return from_errno();
  const auto length = static_cast<ssize_t>(std::strlen(value));
  const Result result = ::write(file, value, length) == length ? Result::SUCCESS : from_errno();
  close(file);
  return result;
}

} // namespace sysfs
} // namespace steady
