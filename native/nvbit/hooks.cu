// The device code that NVBit needs in every tool.
#include <nvbit_tool.h>
