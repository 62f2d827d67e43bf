/* Runs the built-in model over one captured region: replay NUMBER... <REGION >CSV.
 *
 * The first level and the predictor start exactly as in the whole run, and so does L2 behind the
 * reference L1s. Other levels start from a history kept behind other caches than their own. They
 * run from two such starts, and the second row shows how much that matters. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../model.h"

static RegionHeader header;
static u64 *histories[HISTORIES], lines_replayed;
static Model model;

static void fail(const char *why) {
    fprintf(stderr, "%s\n", why);
    exit(1);
}

static void *zeroed(u64 bytes) {
    void *memory = calloc(bytes + 1, 1);
    if (!memory) fail("out of memory");
    return memory;
}

static void read_all(void *into, u64 bytes) {
    if (fread(into, 1, bytes, stdin) != bytes) fail("the captured region is cut short");
}

/* Reads no further back than this cache needs. Says whether the history was cut before that. */
static int fill(const Cache *cache, int history) {
    u64 empty = cache->sets * cache->ways;
    for (u64 index = 0; empty && index < header.listed[history]; index++, lines_replayed++) {
        u64 line = histories[history][index], *set = set_of(cache, line), way = 0;
        if (set[cache->ways - 1]) continue;
        while (set[way]) way++;
        set[way] = line;
        empty--;
    }
    return empty && header.listed[history] < header.known[history];
}

static void copy_in(const Cache *outer, const Cache *inner) {
    for (u64 index = inner->sets * inner->ways; index--; lines_replayed++)
        if (inner->lines[index]) line_misses(outer, inner->lines[index]);
}

/* A way that a cut history left empty may hold any line, so the second start supposes a hit. */
static void suppose_hit(const Cache *cache, u64 event) {
    for (u64 line = first_line(event); line <= last_line(event); line++)
        if (!set_of(cache, line)[cache->ways - 1]) line_misses(cache, line);
}

static void print_row(const u64 *figures) {
    for (int index = 0; index < FIGURES; index++) printf("%llu,", figures[index]);
    printf("%llu\n", lines_replayed);
}

int main(int count, char **words) {
    u64 design[DESIGN_NUMBERS], reference[] = REFERENCE_DESIGN;
    if (count != DESIGN_NUMBERS + 1) fail("usage: replay NUMBER... <REGION");
    for (int index = 0; index < DESIGN_NUMBERS; index++) design[index] = atoll(words[index + 1]);
    read_all(&header, sizeof header);
    if (header.magic != REGION_MAGIC) fail("this is not a captured region of version 1");
    for (int index = 0; index < HISTORIES; index++) {
        histories[index] = zeroed(header.listed[index] * sizeof(u64));
        read_all(histories[index], header.listed[index] * sizeof(u64));
    }

    build_model(&model, design, zeroed);
    model.predictor = header.predictor;
    fill(&model.l1[FETCH], PAST_FETCHES);
    fill(&model.l1[DATA], PAST_DATA);
    Outer second = new_outer(design, zeroed);
    int l2_cut = fill(&model.outer.l2, PAST_L1_MISSES), l3_cut = 0;
    memcpy(second.l2.lines, model.outer.l2.lines, design[4] / LINE_BYTES * sizeof(u64));
    if (memcmp(design, reference, 4 * sizeof(u64))) {
        copy_in(&second.l2, &model.l1[FETCH]);
        copy_in(&second.l2, &model.l1[DATA]);
    }
    if (second.l3.lines) {
        int like_reference = 2 * design[4] >= reference[4];
        fill(&model.outer.l3, like_reference ? PAST_L2_MISSES : PAST_L1_MISSES);
        l3_cut = fill(&second.l3, like_reference ? PAST_L1_MISSES : PAST_L2_MISSES);
    }

    static u64 events[1 << 14], outer_figures[FIGURES];
    for (size_t read; (read = fread(events, sizeof *events, sizeof events / sizeof *events, stdin));) {
        for (const u64 *event = events; event < events + read; event++) {
            if (!run_core(&model, *event)) continue;
            run_outer(&model.outer, *event, model.figures);
            if (l2_cut) suppose_hit(&second.l2, *event);
            if (l3_cut) suppose_hit(&second.l3, *event);
            run_outer(&second, *event, outer_figures);
        }
    }
    puts(MODEL_COLUMNS ",lines_replayed");
    print_row(model.figures);
    memcpy(outer_figures, model.figures, L2_MISSES * sizeof(u64));
    print_row(outer_figures);
    return fflush(stdout) != 0;
}
