// Every change to the machine passes through here, so that it can be undone.
#pragma once

#include <string>

#include "steady/host.hpp"

namespace steady::journal {

Result change_file(const std::string &path, const std::string &value);
Result lock_gpu_clock(const std::string &gpu, unsigned megahertz);

} // namespace steady::journal
