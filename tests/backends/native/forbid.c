/* forbid NUMBER COMMAND...: runs a command as a container does that forbids that system call. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int count, char **words) {
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ, atoi(words[1]), 0, 1),
                                 BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
                                 BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {4, code};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return count < 3 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) || execvp(words[2], words + 2);
}
