// Runs a command, and stops it at each system call that names a file, to keep a journal of them.
// A seccomp filter picks those calls, so static programs and the loader are seen too.
#include <linux/audit.h>
#include <linux/filter.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "calls.h"

namespace {

// From linux/seccomp.h and linux/ptrace.h, whose installed copies may be older than the kernel.
constexpr long SECCOMP = 317, SET_MODE_FILTER = 1, NEW_LISTENER = 1 << 3, WAIT_KILLABLE = 1 << 5;
constexpr uint32_t ALLOW = 0x7fff0000, TRACE = 0x7ff00000, NOTIFY = 0x7fc00000, CONTINUE = 1;
constexpr int SEIZE = 0x4206, LISTEN = 0x4208, EVENT_SECCOMP = 7, EVENT_STOP = 128;
constexpr long TRACE_SECCOMP = 1 << EVENT_SECCOMP, EXIT_KILL = 1 << 20;
struct Call { int32_t number; uint32_t architecture; uint64_t at; std::array<uint64_t, 6> words; };
struct Request { uint64_t id; uint32_t thread, flags; Call call; };
struct Response { uint64_t id; int64_t value; int32_t error; uint32_t flags; };
constexpr unsigned long RECEIVE = _IOWR('!', 0, Request), SEND = _IOWR('!', 1, Response);
constexpr int OWN_FAILURE = 125;

Follower follower;
pid_t program;

[[noreturn]] void fail(const char *what, int status = OWN_FAILURE) {
    perror(what);
    _exit(status);
}

int install_filter(uint32_t action, long flags) {
    std::vector<sock_filter> code;
    auto load = [&](uint32_t at) { code.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, at)); };
    auto give = [&](uint32_t verdict) { code.push_back(BPF_STMT(BPF_RET | BPF_K, verdict)); };
    auto test = [&](uint32_t value, uint8_t skip_if_equal, uint8_t skip_if_not) {
        code.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, skip_if_equal, skip_if_not));
    };
    load(offsetof(Call, architecture)), test(AUDIT_ARCH_X86_64, 1, 0), give(ALLOW);
    load(offsetof(Call, number));
    for (long call : PATH_CALLS) test(call, 0, 1), give(action);
    for (long call : READ_CALLS)
        test(call, 0, 4), load(offsetof(Call, words)), test(0, 0, 1), give(action), give(ALLOW);
    give(ALLOW);
    sock_fprog filter = {uint16_t(code.size()), code.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return syscall(SECCOMP, SET_MODE_FILTER, flags, &filter);
}

// The call must not go ahead if its file could not be saved.
void before(pid_t thread, long call, const std::array<uint64_t, 6> &words) {
    try {
        return follower.before(thread, call, words);
    } catch (const StandardInputWanted &) {
    } catch (const std::exception &error) {
        fprintf(stderr, "phasepoint: %s\n", error.what());
        follower.journal.append(FAILED, "", error.what());
    }
    kill(thread, SIGKILL);
    _exit(OWN_FAILURE);
}

// A message of one byte, with room for a descriptor.
struct Letter {
    char byte = 0;
    iovec text = {&byte, 1};
    alignas(cmsghdr) char space[CMSG_SPACE(sizeof(int))] = {};
    msghdr message = {nullptr, 0, &text, 1, space, sizeof space, 0};
    cmsghdr *header = CMSG_FIRSTHDR(&message);
};

void send_listener(int socket) {
    int listener = install_filter(NOTIFY, NEW_LISTENER | WAIT_KILLABLE);
    if (listener < 0) listener = install_filter(NOTIFY, NEW_LISTENER);
    if (listener < 0) fail("phasepoint: seccomp");
    Letter letter;
    *letter.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(letter.header), &listener, sizeof listener);
    sendmsg(socket, &letter.message, 0);
}

void answer_notifications(int socket) {
    Letter letter;
    if (recvmsg(socket, &letter.message, 0) != 1) return;
    int listener;
    memcpy(&listener, CMSG_DATA(letter.header), sizeof listener);
    for (;;) {
        Request request = {};
        if (ioctl(listener, RECEIVE, &request)) continue;
        before(request.thread, request.call.number, request.call.words);
        Response response = {request.id, 0, 0, CONTINUE};
        if (ioctl(listener, SEND, &response) && errno == EINVAL) fail("phasepoint: seccomp");
    }
}

long trace(int request, pid_t thread, long data) {
    return syscall(SYS_ptrace, request, thread, 0, data);
}

void resume(pid_t thread, int status) {
    int event = status >> 16, signal = WSTOPSIG(status);
    user_regs_struct r;
    if (event == EVENT_SECCOMP && !trace(PTRACE_GETREGS, thread, long(&r)))
        before(thread, r.orig_rax, {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9});
    bool suspended = event == EVENT_STOP && signal != SIGTRAP;
    trace(suspended ? LISTEN : PTRACE_CONT, thread, event ? 0 : signal);
}

[[noreturn]] void end_as_program_does() {
    int status = 0;
    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
        if (WIFSTOPPED(status)) resume(thread, status);
        else if (thread == program) break;
    }
    if (WIFSIGNALED(status)) {
        rlimit no_core = {};
        setrlimit(RLIMIT_CORE, &no_core);
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

}  // namespace

// follow --journal=DIR [--notify] [--stop-at-stdin] [--leave=PATH/]... [--set=K=V]... -- COMMAND...
int main(int, char **words) {
    std::vector<char *> variables;
    bool notify = false;
    for (++words; *words && strcmp(*words, "--"); ++words) {
        char *value = strchr(*words, '=');
        std::string flag(*words, value ? value++ - *words : strlen(*words));
        if (flag == "--journal") follower.journal.open(value);
        if (flag == "--leave") follower.journal.left_alone.push_back(value);
        if (flag == "--set") variables.push_back(value);
        if (flag == "--notify") notify = true;
        if (flag == "--stop-at-stdin") follower.stop_at_standard_input = true;
    }
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) fail("phasepoint: socketpair");
    // Yama lets us read only our descendants' memory, so orphans must stay ours.
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
    if ((program = fork()) < 0) fail("phasepoint: fork");
    char go = 0;
    if (program == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(pair[0]);
        for (char *variable : variables) putenv(variable);
        if (notify) send_listener(pair[1]);
        else if (read(pair[1], &go, 1) != 1 || install_filter(TRACE, 0)) fail("phasepoint: seccomp");
        execvp(words[1], words + 1);
        fail(words[1], 127);
    }
    close(pair[1]);
    long children = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    if (notify) std::thread(answer_notifications, pair[0]).detach();
    else if (trace(SEIZE, program, children | TRACE_SECCOMP | EXIT_KILL) || write(pair[0], &go, 1) != 1)
        fail("phasepoint: ptrace");
    end_as_program_does();
}
