/* Walks at random over a table that fits a small L2, and then over one that needs a large L2. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned char table[(1 << 20) + 8];

static long twice(long value) { return 2 * value; }
static long less(long value) { return value - 3; }
static long (*volatile steps[])(long) = {twice, less};

int main(int count, char **words) {
    unsigned long state = 1;
    long sum = 0, word;
    for (int round = 0; round < atoi(words[1]); round++) {
        unsigned long bytes = round % 2 ? 1 << 20 : 1 << 16;
        for (int step = 0; step < 40000; step++) {
            state = state * 6364136223846793005 + 1442695040888963407;
            unsigned char *place = table + (state >> 33 & (bytes - 1));
            memcpy(&word, place, sizeof word); /* some lie across two lines */
            sum += word;
            if (state >> 61 == 0) sum = steps[state >> 60](sum % 1000), ++*place;
        }
    }
    printf("%ld\n", sum);
}
