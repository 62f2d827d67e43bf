/* Programs with no markers of their own. The first argument chooses one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef STATIC
#define phasepoint_mark(name) (void)0
#else
#include "phasepoint.h"
#endif

enum { TASKS = 600, ROUNDS = 40000 };
static atomic_ulong sum, next_task;
static atomic_int finished;

__attribute__((noipa)) void mix(unsigned long x) {
    for (int i = 0; i < ROUNDS; i++) x = x * 6364136223846793005UL + (x >> 29);
    sum += x;
}

__attribute__((noipa)) void divide(unsigned long x) {
    for (int i = 0; i < ROUNDS / 4; i++) x += 0x7fffffffffffffUL / (x % 1000003 + 1);
    sum += x;
}

/* How often it runs depends on the clock. */
__attribute__((noipa)) void poll_once(void) {
    for (volatile int i = 0; i < 30000; i++) {}
    finished += 0;
}

static void *worker(void *unused) {
    for (unsigned long task; (task = next_task++) < 2 * TASKS;) mix(task);
    finished++;
    return unused;
}

static void pool(void) {
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) pthread_create(threads + i, 0, worker, 0);
    while (finished < 3) poll_once();
    for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
}

/* As a library does that chooses its code by the processor. */
__attribute__((noipa)) void wide(unsigned long x) {
    for (int i = 0; i < 200 * ROUNDS; i++) x = x * 6364136223846793005UL + (x >> 29);
    if (!x) __asm__(".byte 0x62, 0xf1, 0x7d, 0x48, 0xef, 0xc0"); /* vpxord zmm0 */
}

static void on_signal(int number) { mix(number); }

static int status_of(pid_t child, int flags) {
    int status;
    return waitpid(child, &status, flags) == child ? status : -errno;
}

/* Prints all that a tracer could disturb. It calls `mix` 407 times. */
static void family(char *self) {
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, 0, &blocked);
    printf("blocked %d, first free descriptor %d\n", !sigisemptyset(&blocked), dup(0));
    for (int *number = (int[]){SIGTRAP, SIGPROF, SIGUSR1, SIGSEGV, 0}; *number; number++)
        signal(*number, on_signal), raise(*number);
    fflush(stdout);
    pid_t child = fork();
    if (!child) mix(1), raise(SIGSTOP), mix(2), _exit(5);
    printf("stopped %#x\n", status_of(child, WUNTRACED));
    kill(child, SIGCONT);
    printf("exited %#x\n", status_of(child, 0));
    if (!(child = vfork())) execl(self, self, "killed", NULL), _exit(1);
    /* The child's end wakes a traced parent, even though SIGCHLD is ignored. */
    struct epoll_event event;
    printf("waited %d\n", epoll_wait(epoll_create(1), &event, 1, 30));
    printf("killed %#x\n", status_of(child, 0));

    static char bytes[1 << 22];
    int ends[2];
    if (pipe(ends) || !(child = fork())) {
        for (int i = 0; i < 400; i++) mix(read(ends[0], bytes, 4096));
        for (close(ends[1]); read(ends[0], bytes, sizeof bytes) > 0;) {}
        _exit(0);
    }
    printf("wrote %zd\n", write(ends[1], bytes, sizeof bytes));
    close(ends[1]);
    printf("reader %#x\n", status_of(child, 0));
    printf("other children %d\n", wait(0));
}

int main(int count, char **words) {
    const char *mode = words[1];
    if (!strcmp(mode, "serial"))
        for (int task = 0; task < 2 * TASKS; task++) (task < TASKS ? mix : divide)(task);
    if (!strcmp(mode, "pool")) pool();
    if (!strcmp(mode, "clocked"))
        for (long left = 300 + atoi(words[2]); left--;) mix(left);
    if (!strcmp(mode, "avx512")) wide(1);
    if (!strcmp(mode, "sha")) {
        __asm__("sha1nexte %xmm1, %xmm0");
        for (int task = 0; task < TASKS; task++) mix(task), phasepoint_mark("step");
    }
    if (!strcmp(mode, "killed")) mix(3), raise(SIGTERM);
    if (!strcmp(mode, "family")) family(words[0]);
#ifndef STATIC
    if (!strcmp(mode, "plugin"))
        for (int loads = 0; loads < 2; loads++) {
            void *library = dlopen(words[2], RTLD_NOW);
            for (int task = 0; task < TASKS; task++) ((void (*)(long))dlsym(library, "mix"))(task);
            dlclose(library);
        }
#endif
    printf("%lx\n", (unsigned long)sum);
    return count > 2 && !strcmp(mode, "family") ? atoi(words[2]) : 0;
}
