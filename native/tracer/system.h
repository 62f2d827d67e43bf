// What all parts of the tracer ask of the system: the time, files, and a process's memory.
#pragma once
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

constexpr uint64_t PAGE = 4096, MILLISECOND = 1'000'000;

// The traces' folder and this run's token. Each of our files adds a suffix.
inline std::string stem;

inline uint64_t now_ns() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

// The program ends with us. The recorder shows the message.
[[noreturn]] inline void fail(const std::string &what, int error = errno) {
    std::string message = what + (error ? std::string(": ") + strerror(error) : "") + ".";
    fprintf(stderr, "phasepoint: %s\n", message.c_str());
    std::ofstream(stem + ".error") << message;
    _exit(125);
}

class Output {
public:
    explicit Output(const char *suffix) : file_(fopen((stem + suffix).c_str(), "wbe")) { check(file_); }

    void put(const void *bytes, size_t size) { check(fwrite(bytes, 1, size, file_) == size); }
    template <typename Record>
    void put(const Record &record) { put(&record, sizeof record); }
    void put_name(const std::string &name) { put(name.c_str(), name.size() + 1); }
    void flush() { check(fflush(file_) == 0); }

private:
    static void check(bool done) {
        if (!done) fail("cannot write to " + stem.substr(0, stem.rfind('/')));
    }
    FILE *file_;
};

inline std::string proc(pid_t thread, const std::string &file) {
    return "/proc/" + std::to_string(thread) + "/" + file;
}

inline std::string file_name(const std::string &path) { return path.substr(path.rfind('/') + 1); }

// A number of /proc/THREAD/status, or 0 if the thread is gone.
inline uint64_t status_field(pid_t thread, const std::string &key, int base) {
    std::ifstream status(proc(thread, "status"));
    for (std::string line; getline(status, line);)
        if (line.rfind(key, 0) == 0) return strtoull(line.c_str() + key.size(), nullptr, base);
    return 0;
}

struct Mapping {
    uint64_t start, end, file_offset;
    bool is_code;  // and private, so that a change to it never reaches its file
    std::string path;
};

inline std::vector<Mapping> read_mappings(pid_t thread) {
    std::vector<Mapping> mappings;
    std::ifstream maps(proc(thread, "maps"));
    for (std::string line; getline(maps, line);) {
        Mapping found;
        char rights[5];
        int path = 0;
        sscanf(line.c_str(), "%lx-%lx %4s %lx %*s %*s %n", &found.start, &found.end, rights,
               &found.file_offset, &path);
        found.is_code = rights[2] == 'x' && rights[3] == 'p';
        found.path = line.substr(path);
        mappings.push_back(found);
    }
    return mappings;
}

// Reads and writes fail only if the process has ended, or has unmapped the place.
class Memory {
public:
    explicit Memory(pid_t thread) : file_(open(proc(thread, "mem").c_str(), O_RDWR | O_CLOEXEC)) {}
    ~Memory() { close(file_); }

    std::string read(uint64_t address, size_t size) const {
        std::string bytes(size, 0);
        return pread(file_, bytes.data(), size, address) == ssize_t(size) ? bytes : "";
    }
    bool write(uint64_t address, const std::string &bytes) const {
        return pwrite(file_, bytes.data(), bytes.size(), address) == ssize_t(bytes.size());
    }

private:
    int file_;
};
