// Counts a SYCL program's launches for the survey. It reads only the names of the runtime's calls,
// so it needs none of DPC++'s files and works with the program's own release.
#include <dlfcn.h>

#include <cstring>

#include "../markers/markers.h"

namespace {

// From XPTI's xpti_data_types.h: the start of function_with_args_t, and function_with_args_end.
struct Call {
    uint32_t id;
    const char *name;
};
constexpr uint16_t CALL_ENDS = 29;

void after_call(uint16_t, void *, void *, uint64_t, const Call *call) {
    if (strncmp(call->name, "urEnqueue", 9) == 0 &&
        (strstr(call->name, "KernelLaunch") || strstr(call->name, "CommandBuffer")))
        phasepoint_marker(PHASEPOINT_SOURCE, "launch", 0);
}

}  // namespace

PHASEPOINT_EXPORT void xptiTraceInit(unsigned, unsigned, const char *, const char *stream_name) {
    void *dispatcher = dlopen("libxptifw.so", RTLD_LAZY | RTLD_NOLOAD);
    if (strcmp(stream_name, "ur.call") != 0 || !dispatcher) return;
    auto stream = reinterpret_cast<uint8_t (*)(const char *)>(dlsym(dispatcher, "xptiRegisterStream"));
    auto subscribe = reinterpret_cast<int (*)(uint8_t, uint16_t, decltype(&after_call))>(
        dlsym(dispatcher, "xptiRegisterCallback"));
    subscribe(stream(stream_name), CALL_ENDS, after_call);
}

PHASEPOINT_EXPORT void xptiTraceFinish(const char *) {}
