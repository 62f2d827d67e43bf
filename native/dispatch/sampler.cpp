// Notes where a timed program's threads are, every 10 ms of their CPU time, so that the code that
// was timed can be compared with the code that was profiled. docs/formats.md describes its file.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstring>
#include <string>

#include "../common/modules.h"
#include "../markers/markers.h"

namespace {

// Ignored by default, so one that is still pending at an exec does no harm.
constexpr int SIGNAL = SIGURG;
constexpr long PERIOD_NS = 10'000'000;
constexpr size_t MOST_SAMPLES = 4096;

uintptr_t samples[MOST_SAMPLES];
std::atomic<size_t> taken;
time_t started;
pthread_key_t timer_key;
bool sampling;

// Once full, each sample so far has the same chance to be kept.
void take_sample(int, siginfo_t *, void *context) {
    size_t number = taken++;
    if (number >= MOST_SAMPLES) number = (number * 0x9E3779B97F4A7C15 >> 20) % (number + 1);
    if (number < MOST_SAMPLES)
        samples[number] = static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_RIP];
}

// A timer of each thread's own signals it only while it runs, and so wakes no sleeper.
void sample_this_thread() {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGNAL;
    event._sigev_un._tid = syscall(SYS_gettid);
    int timer;
    if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0) return;
    itimerspec times{{0, PERIOD_NS}, {0, PERIOD_NS / 10}};
    syscall(SYS_timer_settime, timer, 0, &times, nullptr);
    pthread_setspecific(timer_key, reinterpret_cast<void *>(intptr_t(timer) + 1));
}

// Empty for code that a profile leaves out, and for a library that this run compiled for itself.
std::string comparable_name(const char *loaded_as) {
    char path[PATH_MAX];
    struct stat file;
    if (!realpath(*loaded_as ? loaded_as : "/proc/self/exe", path) || stat(path, &file)) return "";
    const char *name = strrchr(path, '/') + 1;
    bool is_new = *loaded_as && file.st_mtime >= started;
    return module_kind(name) == MODULE_PROGRAM && !is_new ? name : "";
}

void write_samples() {
    struct Written {
        size_t count;
        std::string text;
    } written{std::min(taken.exchange(0), MOST_SAMPLES), ""};
    if (!written.count) return;
    written.text = std::to_string(written.count) + '\0';
    dl_iterate_phdr(
        [](dl_phdr_info *module, size_t, void *data) {
            auto &[count, text] = *static_cast<Written *>(data);
            uintptr_t first = 0, end = 0;
            for (auto *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++) {
                if (part->p_type != PT_LOAD) continue;
                // Only the first says where the file begins: patchelf moves later ones in it.
                if (!end) first = module->dlpi_addr + part->p_vaddr - part->p_offset;
                end = std::max(end, module->dlpi_addr + part->p_vaddr + part->p_memsz);
            }
            std::string offsets;
            for (size_t number = 0; number < count; number++)
                if (first <= samples[number] && samples[number] < end)
                    offsets += ' ' + std::to_string(samples[number] - first);
            std::string name = offsets.empty() ? "" : comparable_name(module->dlpi_name);
            if (!name.empty()) text += name + '/' + offsets + '\0';
            return 0;
        },
        &written);
    phasepoint_append(".samples", written.text.data(), written.text.size());
}

void start_process() {
    taken = 0;
    started = time(nullptr);
    phasepoint_at_finish(write_samples);
    sample_this_thread();
}

// Other libraries' constructors, OpenBLAS's among them, start threads before ours has run.
__attribute__((constructor)) void start() {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] {
        if (!(sampling = phasepoint_token())) return;
        struct sigaction action {};
        action.sa_sigaction = take_sample;
        action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
        sigaction(SIGNAL, &action, nullptr);
        pthread_key_create(&timer_key, [](void *timer) { syscall(SYS_timer_delete, intptr_t(timer) - 1); });
        pthread_atfork(nullptr, nullptr, start_process);
        start_process();
    });
}

struct Start {
    void *(*body)(void *), *argument;
};

}  // namespace

PHASEPOINT_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                                     void *(*body)(void *), void *argument) noexcept {
    static auto create = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
    start();
    if (!sampling) return create(thread, attributes, body, argument);
    auto *wanted = new Start{body, argument};
    int error = create(
        thread, attributes,
        [](void *data) {
            Start own = *static_cast<Start *>(data);
            delete static_cast<Start *>(data);
            sample_this_thread();
            return own.body(own.argument);
        },
        wanted);
    if (error) delete wanted;
    return error;
}
