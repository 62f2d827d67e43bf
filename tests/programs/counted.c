/* Loops in assembly, whose instruction counts are known by hand. A mark ends each slice. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "phasepoint.h"

#define FUNCTION(name, code) \
    __asm__(".globl " #name "\n.type " #name ",@function\n" #name ":\n" code "\n.size " #name ",.-" #name)

void count_down(unsigned long n); /* 2n + 1 */
FUNCTION(count_down, "1: dec %rdi; jnz 1b; ret");

void long_block(unsigned long n); /* 50n + 1 */
FUNCTION(long_block, "1: .rept 48; nop; .endr; dec %rdi; jnz 1b; ret");

void branchy(unsigned long n); /* for even n: 4n + n/2 + 1 */
FUNCTION(branchy, "1: test $1,%dil; jz 2f; nop; 2: dec %rdi; jnz 1b; ret");

void skip_if_zero(unsigned long n); /* 3 if n is 0, else 5 */
FUNCTION(skip_if_zero, "mov %rdi,%rcx; jrcxz 1f; nop; nop; 1: ret");

void copy_and_compare(char *to, const char *from, unsigned long n); /* 7 */
FUNCTION(copy_and_compare,
         "mov %rdx,%rcx; rep movsb; sub %rdx,%rdi; sub %rdx,%rsi; mov %rdx,%rcx; repe cmpsb; ret");

void spin_until(volatile int *flag);
FUNCTION(spin_until, "nop; 1: cmpl $0,(%rdi); jnz 2f; pause; jmp 1b; 2: ret");

static volatile int released;
static void *count_in_thread(void *n) { return count_down((unsigned long)n), NULL; }
static void *release_later(void *unused) { return usleep(200000), released = 1, NULL; }

static void call_library(const char *path, const char *mark) {
    void *library = dlopen(path, RTLD_NOW);
    ((void (*)(unsigned long))dlsym(library, "branchy"))(10);
    dlclose(library);
    phasepoint_mark(mark);
}

int main(int count, char **words) {
    const char *mode = words[1];
    pthread_t threads[3];
    if (!strcmp(mode, "exact")) {
        static char to[100000], from[100000];
        count_down(1000), phasepoint_mark("loop");
        branchy(1000), phasepoint_mark("branches");
        skip_if_zero(0), skip_if_zero(1), phasepoint_mark("jrcxz");
        copy_and_compare(to, from, sizeof to), phasepoint_mark("rep");
        for (long n = 0; n < 3; n++) pthread_create(&threads[n], NULL, count_in_thread, (void *)500000);
        for (long n = 0; n < 3; n++) pthread_join(threads[n], NULL);
        phasepoint_mark("threads");
    } else if (!strcmp(mode, "long")) {
        count_down(strtoul(words[2], NULL, 10)), phasepoint_mark("loop");
    } else if (!strcmp(mode, "wide")) {
        long_block(100000000), phasepoint_mark("loop");
    } else if (!strcmp(mode, "spin")) {
        pthread_create(threads, NULL, release_later, NULL);
        spin_until(&released), phasepoint_mark("released");
    } else if (!strcmp(mode, "reload")) {
        call_library(words[2], "first");
        /* Takes the addresses that the first library had. */
        dlopen(words[3], RTLD_NOW);
        call_library(words[2], "again");
        call_library(words[3], "other");
    } else if (!strcmp(mode, "fork")) {
        count_down(10), phasepoint_mark("parent");
        if (!fork()) count_down(20), phasepoint_mark("child"), _exit(0);
        wait(NULL);
        count_down(30), phasepoint_mark("parent");
        execl("/no/such/program", "", NULL);
        execl(words[0], words[0], "long", "40", NULL);
    } else if (!strcmp(mode, "marks")) {
        for (int index = 2; index < count; index++) count_down(1000), phasepoint_mark(words[index]);
    } else if (!strcmp(mode, "hang")) {
        phasepoint_mark("before-the-wait");
        fork();
        pause();
    } else if (!strcmp(mode, "crash")) {
        phasepoint_mark("loop");
        raise(SIGKILL);
    } else if (!strcmp(mode, "leave")) {
        count_down(10), phasepoint_mark("loop"), count_down(20);
        (!strcmp(words[2], "quick_exit") ? quick_exit : !strcmp(words[2], "_Exit") ? _Exit : _exit)(0);
    } else if (!strcmp(mode, "avx512")) {
        phasepoint_mark("loop");
        __asm__ volatile(".byte 0x62,0xf1,0x7c,0x48,0x58,0xc0"); /* vaddps zmm0, zmm0, zmm0 */
    } else {
        return 3;
    }
}
