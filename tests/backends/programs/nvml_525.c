// A stand-in for NVML that knows only the driver's version.
#include <string.h>

int nvmlInit_v2(void) { return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { return !strcpy(text, "525.60.13"); }
