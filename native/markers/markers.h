// What libphasepoint_markers.so offers to the back ends. It numbers and stamps a process's slices.
#pragma once
#include <cstddef>
#include <cstdint>

#define PHASEPOINT_EXPORT extern "C" __attribute__((visibility("default")))

// A MarkerSource's number. Its build defines PHASEPOINT_SOURCE as that.
using PhasepointSource = uint8_t;

// Ends the current slice and returns its number. `launch` is what phasepoint_kernel_time refers to.
PHASEPOINT_EXPORT uint64_t phasepoint_marker(PhasepointSource source, const char *name,
                                             uint32_t launch);

// Names a kernel that is about to start, so that a time-out can say which one hung.
PHASEPOINT_EXPORT void phasepoint_announce(const char *name);

// The name's number in this process's files.
PHASEPOINT_EXPORT uint32_t phasepoint_name(const char *name);

// Times of one launch add up, as for a graph's kernels.
PHASEPOINT_EXPORT void phasepoint_kernel_time(uint32_t launch, uint64_t nanoseconds);

// Runs `handler` before the process's files are closed, however it exits. It may run twice.
PHASEPOINT_EXPORT void phasepoint_at_finish(void (*handler)());

// Appends to this process's file with the given suffix.
PHASEPOINT_EXPORT void phasepoint_append(const char *suffix, const void *bytes, size_t size);

// Identifies this process among those of the run.
PHASEPOINT_EXPORT uint64_t phasepoint_token();

// Ends the program, and leaves the message for the user.
PHASEPOINT_EXPORT [[noreturn]] __attribute__((format(printf, 1, 2))) void phasepoint_fail(
    const char *format, ...);
