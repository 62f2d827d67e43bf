// A traced thread: its stops, system calls made in its name, and those that a stop cut short.
#pragma once
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <deque>
#include <map>
#include <optional>

#include "system.h"

using Registers = user_regs_struct;
constexpr int AT_SYSTEM_CALL = SIGTRAP | 0x80;

inline long trace(int request, pid_t thread, const void *data = nullptr, long address = 0) {
    return syscall(SYS_ptrace, request, thread, address, data);
}

inline void resume(int request, pid_t thread, long signal = 0) {
    trace(request, thread, reinterpret_cast<void *>(signal));
}

inline Registers registers_of(pid_t thread) {
    Registers registers{};
    trace(PTRACE_GETREGS, thread, &registers);
    return registers;
}

struct Thread {
    pid_t process = 0;
    enum { NOTHING, MAPPING, EXECUTING, RESTARTING, TRANSFERRING } awaited = NOTHING;
    Registers cut_short{};  // while RESTARTING or TRANSFERRING
    int stat_file = -1;
    uint32_t sample_weight = 0;  // while it has been asked to stop for a sample
};

inline std::map<pid_t, Thread> threads;
// What wait reported while one thread was awaited.
inline std::deque<std::pair<pid_t, int>> deferred;

inline bool is_running(pid_t id, Thread &thread) {
    if (thread.stat_file < 0)
        thread.stat_file = open(proc(id, "task/" + std::to_string(id) + "/stat").c_str(), O_RDONLY);
    char text[64] = "";  // "ID (NAME) STATE ", and then only numbers
    bool known = pread(thread.stat_file, text, sizeof text - 1, 0) > 0;
    const char *name_end = strrchr(text, ')');
    return known && name_end && name_end[2] == 'R';
}

// No thread runs another instruction of its own until its stop has been served.
inline void hold_threads() {
    for (auto &[id, thread] : threads) trace(PTRACE_INTERRUPT, id);
    // One that still seems to run after this long is in the kernel, or is waiting for a processor.
    uint64_t latest_ns = now_ns() + MILLISECOND;
    for (auto &[id, thread] : threads)
        while (is_running(id, thread) && now_ns() < latest_ns) usleep(20);
}

// Makes system calls in a thread that is stopped at the end of one, and then puts it back.
class Borrowed {
public:
    // `instruction` is the address of a `syscall`.
    Borrowed(pid_t thread, uint64_t instruction)
        : thread_(thread), instruction_(instruction), saved_(registers_of(thread)) {
        uint64_t all = -1;
        trace(PTRACE_GETSIGMASK, thread, &mask_, sizeof mask_);
        trace(PTRACE_SETSIGMASK, thread, &all, sizeof all);
    }

    ~Borrowed() {
        if (gone) return;
        trace(PTRACE_SETREGS, thread_, &saved_);
        trace(PTRACE_SETSIGMASK, thread_, &mask_, sizeof mask_);
        if (suspended_) syscall(SYS_tkill, thread_, SIGSTOP);
    }

    long call(long number, std::array<uint64_t, 6> words) {
        if (gone) return -ESRCH;
        Registers r = saved_;
        r.rip = instruction_, r.rax = number, r.orig_rax = -1;
        r.rdi = words[0], r.rsi = words[1], r.rdx = words[2];
        r.r10 = words[3], r.r8 = words[4], r.r9 = words[5];
        trace(PTRACE_SETREGS, thread_, &r);
        gone = !run_to_system_call() || !run_to_system_call();
        return gone ? -ESRCH : registers_of(thread_).rax;
    }

    bool gone = false;

private:
    bool run_to_system_call() {
        resume(PTRACE_SYSCALL, thread_);
        int status;
        for (pid_t stopped; (stopped = waitpid(-1, &status, __WALL)) > 0;) {
            bool ended = !WIFSTOPPED(status) || status >> 16 == PTRACE_EVENT_EXEC;
            if (stopped != thread_ || ended) deferred.push_back({stopped, status});
            if (stopped != thread_) continue;
            if (ended || WSTOPSIG(status) == AT_SYSTEM_CALL) return !ended;
            if (!(status >> 16) && WSTOPSIG(status) != SIGSTOP)
                fail("the program forbids a system call that found markers need", 0);
            suspended_ |= !(status >> 16);
            resume(PTRACE_SYSCALL, thread_);
        }
        return false;
    }

    pid_t thread_;
    uint64_t instruction_, mask_ = 0;
    Registers saved_;
    bool suspended_ = false;
};

// Under ptrace even an ignored signal wakes a system call, as does a stop for a sample. The kernel
// starts most calls again by itself. These functions see to the others.
namespace interrupted {

constexpr long RESTART = -513, RESTART_UNLESS_HANDLED = -514;  // the kernel's own codes

inline bool is_ignored(pid_t thread, int signal) {
    auto among = [&](const char *set) { return status_field(thread, set, 16) >> (signal - 1) & 1; };
    bool by_default = signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH;
    return by_default ? !among("SigCgt:") : among("SigIgn:");
}

// Whether a bare run would have gone on until all the bytes were moved.
inline bool moves_all(pid_t thread, const Registers &r) {
    if (r.orig_rax == SYS_recvfrom) return (r.r10 & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
    if (r.orig_rax != SYS_read) return r.orig_rax == SYS_write || r.orig_rax == SYS_sendto;
    struct stat file;  // such as /dev/zero
    return !stat(proc(thread, "fd/" + std::to_string(int(r.rdi))).c_str(), &file) &&
           S_ISCHR(file.st_mode) && major(file.st_rdev) == 1;
}

// `signal` is 0 at a stop of ours.
inline void mend(pid_t id, Thread &thread, Registers r, int signal) {
    long result = r.rax;
    if (long(r.orig_rax) < 0) return;
    if (result == -EINTR && r.orig_rax != SYS_close && (!signal || is_ignored(id, signal))) {
        r.rax = RESTART_UNLESS_HANDLED;
    } else if (result > 0 && r.rax < r.rdx && moves_all(id, r) && (!signal || is_ignored(id, signal))) {
        thread.cut_short = r, thread.awaited = Thread::RESTARTING;
        r.rsi += result, r.rdx -= result, r.rax = RESTART;
    } else {
        return;
    }
    trace(PTRACE_SETREGS, id, &r);
}

// The program sees one call, with its own arguments and the sum of both parts.
inline void end_transfer(pid_t id, Thread &thread, long more) {
    thread.cut_short.rax += std::max(more, 0L);
    trace(PTRACE_SETREGS, id, &thread.cut_short);
    thread.awaited = Thread::NOTHING;
}

}  // namespace interrupted
