// Runs a command as its parent, and samples it or gives it markers from outside. The program needs
// no library of ours, so it may be linked statically. docs/formats.md describes the files.
//
//   tracer --traces=DIR [--sample=MEANS] [--period=NS] [--sites=FILE [--trial]] -- COMMAND...
//   tracer --means      prints the means of sampling that work here
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <filesystem>
#include <utility>

#include "perf_sampler.h"
#include "ptrace_sampler.h"
#include "stamps.h"
#include "trial.h"

namespace {

const std::string MEANS[] = {"counters", "clock", "ptrace"};
constexpr uint64_t COLLECT_EVERY_NS = 20 * MILLISECOND;

std::map<std::string, std::string> options;
pid_t program;
std::optional<Probes> probes;
std::optional<Stamps> stamps;
std::optional<Trial> trial;
std::optional<Samples> samples;
std::optional<PerfSampler> perf;
std::optional<PtraceSampler> stopper;

// So that a library gets its markers before it runs, however it is loaded.
bool stop_at_code_mappings() {
    auto load = [](uint32_t at) { return sock_filter BPF_STMT(BPF_LD | BPF_W | BPF_ABS, at); };
    sock_filter code[] = {
        load(offsetof(seccomp_data, arch)),    BPF_JUMP(BPF_JMP | BPF_JEQ, AUDIT_ARCH_X86_64, 0, 7),
        load(offsetof(seccomp_data, nr)),      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mmap, 0, 5),
        load(offsetof(seccomp_data, args[2])), BPF_JUMP(BPF_JMP | BPF_JSET, PROT_EXEC, 0, 3),
        load(offsetof(seccomp_data, args[3])), BPF_JUMP(BPF_JMP | BPF_JSET, MAP_ANONYMOUS, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_TRACE),  BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    sock_fprog filter = {std::size(code), code};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    // Older kernels would slow a filtered program down, by turning speculative store bypass off.
    for (int flags : {int(SECCOMP_FILTER_FLAG_SPEC_ALLOW), 0})
        if (!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter)) return true;
    return false;
}

// Starts the child, which waits until the descriptor that this returns is closed.
int start(char **command) {
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) || (program = fork()) < 0) fail("cannot start the program");
    if (program) {
        close(gate[0]);
        rlimit files;
        getrlimit(RLIMIT_NOFILE, &files);
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
        return gate[1];
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(gate[1]);
    char go;
    if (read(gate[0], &go, 1) != 1) _exit(125);
    if (probes && !stop_at_code_mappings()) fail("found markers need seccomp, which is forbidden here");
    execvp(command[0], command);
    perror(command[0]);
    _exit(127);
}

bool seize() {
    long flags = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
                 PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL;
    return !trace(PTRACE_SEIZE, program, reinterpret_cast<void *>(flags));
}

void forget(pid_t id) {
    if (auto thread = threads.extract(id)) close(thread.mapped().stat_file);
}

void at_system_call(pid_t id, Thread &thread) {
    auto awaited = std::exchange(thread.awaited, Thread::NOTHING);
    if (awaited == Thread::EXECUTING) probes->after_exec(id);
    if (awaited == Thread::MAPPING) probes->after_mapping(id);
    if (awaited == Thread::RESTARTING) thread.awaited = Thread::TRANSFERRING;
    if (awaited == Thread::TRANSFERRING) interrupted::end_transfer(id, thread, registers_of(id).rax);
}

void at_exec(pid_t id, Thread &thread) {
    unsigned long former = id;
    trace(PTRACE_GETEVENTMSG, id, &former);
    if (pid_t(former) != id) forget(former);
    if (stopper) samples->code.erase(id);
    thread.awaited = probes ? Thread::EXECUTING : Thread::NOTHING;
}

void at_stop(pid_t id, int status) {
    auto [found, is_new] = threads.try_emplace(id);
    Thread &thread = found->second;
    if (is_new && (trial || stopper)) thread.process = status_field(id, "Tgid:", 10);
    if (is_new && trial && thread.process == id) trial->adopt(id);
    int event = status >> 16, signal = WSTOPSIG(status);
    uint32_t weight = std::exchange(thread.sample_weight, 0);
    bool is_ours = event == PTRACE_EVENT_STOP && signal == SIGTRAP;

    if (signal != AT_SYSTEM_CALL && thread.awaited == Thread::RESTARTING && event != PTRACE_EVENT_EXEC)
        interrupted::end_transfer(id, thread, 0);
    if (signal == AT_SYSTEM_CALL) {
        at_system_call(id, thread), signal = 0;
        // It may have ended meanwhile, or another thread's exec may have taken its id.
        for (auto [other, _] : deferred)
            if (other == id) return;
    } else if (event == PTRACE_EVENT_EXEC) {
        at_exec(id, thread);
    } else if (event == PTRACE_EVENT_SECCOMP) {
        Registers r = registers_of(id);
        if (probes && r.orig_rax == SYS_mmap && probes->is_module(id, r.r8)) thread.awaited = Thread::MAPPING;
    } else if (event == PTRACE_EVENT_STOP && !is_ours) {
        return resume(PTRACE_LISTEN, id);  // suspended, until a SIGCONT
    } else if (is_ours || !event) {
        Registers r = registers_of(id);
        if (is_ours && weight) stopper->take(*samples, id, thread, r, weight);
        interrupted::mend(id, thread, r, event ? 0 : signal);
    }
    resume(thread.awaited ? PTRACE_SYSCALL : PTRACE_CONT, id, event ? 0 : signal);
}

// The program's status, once it has ended.
std::optional<int> serve_stops() {
    // Bounded, so that a stream of stops cannot hold up the samples.
    for (int served = 0; served < 64 || !deferred.empty(); served++) {
        pid_t id;
        int status;
        if (!deferred.empty()) std::tie(id, status) = deferred.front(), deferred.pop_front();
        else if ((id = waitpid(-1, &status, __WALL | WNOHANG)) <= 0) return {};
        if (WIFSTOPPED(status)) at_stop(id, status);
        else if (id == program) return status;
        else forget(id);
    }
    raise(SIGCHLD);
    return {};
}

void collect(bool ended) {
    if (stamps) stamps->collect(ended);
    if (trial) trial->look(ended);
    if (perf) perf->collect(*samples, ended);
    if (samples && ended) samples->finish();
}

// A process with markers of its own must be left to stamp its exit, so then the run goes on.
bool has_passed_last_slice() {
    static const long last_slice = number_from({"PHASEPOINT_LAST_SLICE"});
    if (last_slice < 0 || !stamps || long(stamps->written) <= last_slice) return false;
    for (auto &file : std::filesystem::directory_iterator(options["--traces"]))
        if (file.path().extension() == ".marks" && file.path() != stem + ".marks" && file.file_size() > PAGE)
            return false;
    return true;
}

int watch() {
    sigset_t children;
    sigemptyset(&children), sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, nullptr);
    uint64_t period_ns = stopper ? PtraceSampler::PERIOD_NS : trial ? Trial::PERIOD_NS : COLLECT_EVERY_NS;
    for (uint64_t due_ns = 0;;) {
        if (auto status = serve_stops()) return *status;
        if (now_ns() >= due_ns) {
            collect(false);
            if (has_passed_last_slice()) return 0;
            if (stopper) stopper->interrupt_running();
            due_ns = now_ns() + period_ns;
        }
        timespec left = {0, std::max(long(due_ns - now_ns()), 0L)};
        sigtimedwait(&children, nullptr, &left);
    }
}

[[noreturn]] void end_as_program_did(int status) {
    if (WIFSIGNALED(status)) {
        rlimit no_core = {};
        setrlimit(RLIMIT_CORE, &no_core);
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

}  // namespace

int main(int, char **words) {
    for (++words; *words && strcmp(*words, "--"); ++words) {
        const char *value = strchrnul(*words, '=');
        options[std::string(*words, value - *words)] = value + bool(*value);
    }
    stem = options["--traces"] + "/" + std::to_string(now_ns() ^ (uint64_t(getpid()) << 41));
    if (options.count("--sites")) probes.emplace(options["--sites"]);
    int gate = start(words + 1);
    if (options.count("--means")) {
        for (Means means : {Means::COUNTERS, Means::CLOCK, Means::PTRACE})
            if (means == Means::PTRACE ? seize() : PerfSampler().open(program, means, MILLISECOND))
                puts(MEANS[int(means)].c_str());
        return 0;
    }

    auto means = Means(std::find(std::begin(MEANS), std::end(MEANS), options["--sample"]) - MEANS);
    if (means != Means::NONE) samples.emplace(means);
    if (means == Means::PTRACE) stopper.emplace();
    else if (samples && !perf.emplace().open(program, means, stoul(options["--period"])))
        fail("cannot sample the program through perf_event_open");
    if ((probes || stopper) && !seize())
        fail("found markers, and samples without perf_event_open, need ptrace, which is forbidden here");
    if (options.count("--trial")) trial.emplace(*probes);
    else if (probes) stamps.emplace(*probes, program);
    if (write(gate, "", 1) != 1) fail("cannot start the program");
    close(gate);
    int status = watch();
    collect(true);
    end_as_program_did(status);
}
