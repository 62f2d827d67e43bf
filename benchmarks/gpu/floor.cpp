// Plain activity tracing, which throws its records away: the least that a tracer of kernels costs.
#include <cupti_activity.h>

#include <cstdlib>

extern "C" int InitializeInjection() {
    cuptiActivityRegisterCallbacks(
        [](uint8_t **buffer, size_t *size, size_t *most_records) {
            *buffer = static_cast<uint8_t *>(malloc(*size = 8 << 20));
            *most_records = 0;
        },
        [](CUcontext, uint32_t, uint8_t *buffer, size_t, size_t) { free(buffer); });
    if (cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS) abort();
    return 1;
}
