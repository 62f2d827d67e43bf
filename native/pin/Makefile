# Pin's flags and libraries change with each release, so the kit's own rules do the work.
CONFIG_ROOT := $(PIN_ROOT)/source/tools/Config
include $(CONFIG_ROOT)/makefile.config
# The kit's headers draw warnings from compilers newer than it is.
TOOL_CXXFLAGS += -Wno-error
include $(CONFIG_ROOT)/makefile.default.rules
