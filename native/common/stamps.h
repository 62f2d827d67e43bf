// The records of a file of stamps (docs/formats.md).
#pragma once
#include <cstdint>

struct Header {
    char magic[8];
    uint32_t version;
    int32_t rank;
    uint32_t announced_name;
    int32_t pid;
    uint32_t unused[2];
};

struct Times {
    uint64_t nanoseconds, ticks, cycles;
};

struct Stamp {
    uint32_t name : 24, source : 8;
    uint32_t launch;
    Times times;
};

struct __attribute__((packed)) KernelTime {
    uint32_t launch;
    uint64_t nanoseconds;
};

static_assert(sizeof(Header) == 32 && sizeof(Stamp) == 32);
constexpr uint8_t SOURCE_PROCESS = 0;  // its start and exit

inline Header marks_header(int32_t rank, int32_t pid) {
    return {{'P', 'P', 'M', 'A', 'R', 'K', 'S', 0}, 1, rank, 0, pid, {}};
}
