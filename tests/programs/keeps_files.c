/* Keeps its state in files, and aborts if it does not find them as it left them.
 * Standard input holds the numbers from 0, in lines of eight bytes. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void require(int holds) {
    if (!holds) _exit(7);
}

int main(void) {
    int log = open("log", O_RDWR | O_CREAT | O_TRUNC, 0644), ends[2];
    require(getenv("GIVEN") != NULL);
    require(!mkdir("inner", 0755) && !chdir("inner"));
    char line[9] = "";
    long round, found;
    for (round = 0; read(0, line, 8) == 8; round++) {
        require(atol(line) == round && write(log, &round, 8) == 8);
        require(pread(log, &found, 8, round / 2 * 8) == 8 && found == round / 2);
        int note = open("note", O_RDWR | O_CREAT, 0644);
        require(!round || (read(note, &found, 8) == 8 && found == round - 1));
        require(pwrite(note, &round, 8, 0) == 8 && !close(note));
        /* No checkpoint can hold a pipe. */
        if (round == 40) require(!pipe(ends) && write(ends[1], "x", 1) == 1);
        if (round == 50) require(read(ends[0], line, 1) == 1 && !close(ends[0]) && !close(ends[1]));
        for (volatile int step = 0; step < 3000; step++) {}
    }
    require(!unlink("note") && !chdir("..") && !rmdir("inner") && lseek(log, 0, SEEK_END) == 8 * round);
}
