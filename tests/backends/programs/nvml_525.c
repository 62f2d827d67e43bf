// A stand-in for NVML, with an old driver and two GPUs.
#include <stdio.h>

int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { return !sprintf(text, "525.60.13"); }
int nvmlDeviceGetCount_v2(unsigned *count) { return !(*count = 2); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *gpu) { return !(*gpu = index + 1); }
int nvmlDeviceGetName(long gpu, char *text, unsigned size) { return !sprintf(text, "T%ld", gpu); }
int nvmlDeviceGetUUID(long gpu, char *text, unsigned size) { return !sprintf(text, "GPU-a%ldb", gpu); }
