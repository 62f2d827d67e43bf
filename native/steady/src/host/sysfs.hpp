#pragma once

#include <string>

#include "steady/host.hpp"

namespace steady::sysfs {

// Under /sys/devices/system/cpu, or the same folder of $PHASEPOINT_SYSFS.
std::string cpu_path(const std::string &relative);
std::string cpu_path(int cpu, const std::string &relative);

Result from_errno();
Result read(const std::string &path, std::string *first_line);
Result probe_writable(const std::string &path);
// Safe in a signal handler.
Result write(const char *path, const char *value);

} // namespace steady::sysfs
