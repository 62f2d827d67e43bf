// Preloaded into every process of a profiled or timed run. docs/formats.md describes its files.
#include "markers.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "../common/ranks.h"
#include "clocks.h"

// The CPU profilers find this function by name, and end a slice when it is entered.
PHASEPOINT_EXPORT __attribute__((noipa)) void phasepoint_cut(uint64_t token, uint64_t slice) {
    asm volatile("" : : "r"(token), "r"(slice) : "memory");
}

namespace {

constexpr size_t PAGE = 4096, LARGEST_CHUNK = 1 << 20;

[[noreturn]] void leave(int status) {
    for (;;) syscall(SYS_exit_group, status);
}

struct Process {
    const std::string folder = getenv("PHASEPOINT_TRACES");
    const long last_slice = number_from({"PHASEPOINT_LAST_SLICE"});
    const pid_t pid = getpid();
    Clocks clocks;
    const uint64_t token = clocks.now().nanoseconds ^ (uint64_t(pid) << 41);
    std::recursive_mutex mutex;
    std::unordered_map<std::string_view, uint32_t> names;
    std::pair<const char *, uint32_t> recent[1021]{};  // by the address that the name had
    std::vector<KernelTime> kernel_times;
    std::vector<void (*)()> finishers;
    Header *header = nullptr;
    Stamp *next = nullptr, *end = nullptr;
    size_t mapped = 0;
    uint64_t slices = 0;
    bool finished = false;

    std::string path(const char *suffix) const {
        return folder + "/" + std::to_string(token) + suffix;
    }

    // Stamps go straight into a mapped file: that costs no system call, shows progress while the
    // program runs, and survives an exec or a kill.
    void grow() {
        size_t size = mapped ? LARGEST_CHUNK : PAGE;
        int file = open(path(".marks").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        // Reserving the space turns a full disk into an error here instead of a SIGBUS later.
        int error = file < 0 ? errno : posix_fallocate(file, mapped, size);
        if (error) phasepoint_fail("cannot write to %s: %s", folder.c_str(), strerror(error));
        void *chunk = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, mapped);
        if (chunk == MAP_FAILED) phasepoint_fail("cannot map a trace: %s", strerror(errno));
        close(file);
        memset(chunk, 0, size);  // takes the page faults now, instead of in every 128th slice
        next = static_cast<Stamp *>(chunk);
        end = next + size / sizeof(Stamp);
        mapped += size;
    }

    void begin() {
        if (getenv("PHASEPOINT_COUNT_CYCLES")) clocks.count_cycles();
        grow();
        header = reinterpret_cast<Header *>(next++);
        *header = marks_header(launched_rank(), pid);
        stamp(SOURCE_PROCESS, "START", 0);
    }

    uint32_t number_of(const char *name) {
        // A kernel's name can have a thousand letters. Comparing them is quicker than hashing.
        auto &[known, number] = recent[reinterpret_cast<uintptr_t>(name) % std::size(recent)];
        if (known && !strcmp(known, name)) return number;
        auto found = names.find(name);
        if (found == names.end()) {
            phasepoint_append(".names", name, strlen(name) + 1);
            found = names.emplace(strdup(name), names.size()).first;
        }
        known = found->first.data();
        return number = found->second;
    }

    void stamp(PhasepointSource source, const char *name, uint32_t launch) {
        uint32_t number = number_of(name);
        // Growing early keeps its cost in the first slice, which is start-up.
        if (next == end || (mapped == PAGE && source != SOURCE_PROCESS)) grow();
        *next++ = {number, source, launch, clocks.now()};
    }

    void write_kernel_times() {
        phasepoint_append(".kernels", kernel_times.data(), kernel_times.size() * sizeof(KernelTime));
        kernel_times.clear();
    }
};

// Never destroyed: other libraries' exit handlers may still pass markers.
Process *current;

void start_process() {
    current = new Process;
    current->begin();
}

Process *process() {
    static const bool active = [] {
        if (!getenv("PHASEPOINT_TRACES")) return false;
        start_process();
        pthread_atfork(nullptr, nullptr, [] {
            if (getenv("PHASEPOINT_TRACES")) start_process();
        });
        return true;
    }();
    return active ? current : nullptr;
}

__attribute__((destructor)) void finish() {
    // A child of vfork shares its parent's memory.
    if (!current || current->pid != getpid() || current->finished) return;
    current->finished = true;
    for (auto finisher : current->finishers) finisher();
    std::lock_guard lock(current->mutex);
    current->stamp(SOURCE_PROCESS, "EXIT", 0);
    if (!current->kernel_times.empty()) current->write_kernel_times();
}

__attribute__((constructor)) void start() {
    if (process()) at_quick_exit(finish);
}

}  // namespace

uint64_t phasepoint_marker(PhasepointSource source, const char *name, uint32_t launch) {
    Process *self = process();
    if (!self) return 0;
    std::unique_lock lock(self->mutex);
    uint64_t slice = self->slices;
    if (self->finished) return slice;
    self->stamp(source, name, launch);
    phasepoint_cut(self->token, self->slices++);
    lock.unlock();
    if (long(slice) == self->last_slice) _exit(0);
    return slice;
}

void phasepoint_announce(const char *name) {
    if (Process *self = process()) {
        std::lock_guard lock(self->mutex);
        self->header->announced_name = self->number_of(name);
    }
}

uint32_t phasepoint_name(const char *name) {
    std::lock_guard lock(current->mutex);
    return current->number_of(name);
}

void phasepoint_kernel_time(uint32_t launch, uint64_t nanoseconds) {
    if (Process *self = process()) {
        std::lock_guard lock(self->mutex);
        self->kernel_times.push_back({launch, nanoseconds});
    }
}

void phasepoint_at_finish(void (*handler)()) {
    if (Process *self = process()) {
        std::lock_guard lock(self->mutex);
        self->finishers.push_back(handler);
    }
}

void phasepoint_append(const char *suffix, const void *bytes, size_t size) {
    // Opened each time, because programs close descriptors that they do not know.
    FILE *file = fopen(current->path(suffix).c_str(), "abe");
    // One write, so that two threads' records cannot mix.
    if (file) setbuf(file, nullptr);
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        phasepoint_fail("cannot write to %s: %s", current->folder.c_str(), strerror(errno));
}

uint64_t phasepoint_token() { return process() ? current->token : 0; }

void phasepoint_fail(const char *format, ...) {
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "phasepoint: %s\n", message);
    if (FILE *file = current ? fopen(current->path(".error").c_str(), "w") : nullptr) {
        fputs(message, file);
        fclose(file);
    }
    leave(125);
}

// What phasepoint.h and phasepoint.annotate call.
PHASEPOINT_EXPORT void phasepoint_user_mark(const char *name) {
    phasepoint_marker(PHASEPOINT_SOURCE, (std::string("mark:") + name).c_str(), 0);
}

// Shells and Python's multiprocessing leave this way, which skips destructors.
PHASEPOINT_EXPORT void _exit(int status) {
    finish();
    leave(status);
}

PHASEPOINT_EXPORT void _Exit(int status) noexcept { _exit(status); }
