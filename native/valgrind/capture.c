/* --region: writes each region's events, after the state from which any design can be warmed.
 *
 * An LRU cache holds the most recent lines of each set. So lines in the order of their last use
 * give the contents of a cache of any shape, as in Barr, Pan, Zhang and Asanovic's memory
 * timestamp record (ISPASS 2005). An outer cache sees only misses, which get orders of their own. */
#include "blocks.h"
#include "observer.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_options.h"

enum { MOST_REGIONS = 1 << 16, BUFFERED = 1 << 16, L1_SHARE_OF_DEPTH = 8 };

typedef struct Use {
    struct Use *newer, *older;
    u64 line;
} Use;

typedef struct {
    Use ends; /* of a ring: `older` is the most recent use */
    LineTable *uses;
    u64 length;
} History;

static u64 regions[MOST_REGIONS][2]; /* the first and last slice of each, in order */
static Int region_count, current;
static Long depth = 1 << 19;

static Model reference;
static History histories[HISTORIES];

static Bool writing;
static HChar suffix[32];
static u64 buffer[BUFFERED];
static Int buffered;

static Bool read_option(const HChar *argument) {
    const HChar *text;
    if (VG_STR_CLO(argument, "--region", text))
        return region_count < MOST_REGIONS && read_numbers(text, regions[region_count++], 2) == 2;
    return VG_BINT_CLO(argument, "--depth", depth, 1, 1LL << 40);
}

static void flush(void) {
    append_beside_trace(suffix, buffer, buffered * sizeof *buffer);
    buffered = 0;
}

static inline void put(u64 word) {
    buffer[buffered++] = word;
    if (buffered == BUFFERED) flush();
}

static inline void note_line(History *history, u64 line) {
    Use *ends = &history->ends;
    if (ends->older->line == line) return;
    Use *use = record_of(history->uses, line);
    if (use->newer) {
        use->newer->older = use->older;
        use->older->newer = use->newer;
    } else {
        history->length++;
    }
    *use = (Use){ends, ends->older, line};
    ends->older = ends->older->newer = use;
}

static inline void note(History *history, u64 event) {
    note_line(history, first_line(event));
    note_line(history, last_line(event));
}

static void begin_region(u64 slice) {
    static RegionHeader header = {REGION_MAGIC};
    VG_(sprintf)(suffix, ".%llu.region", slice);
    header.predictor = reference.predictor;
    for (Int index = 0; index < HISTORIES; index++) {
        u64 most = index <= PAST_DATA ? depth / L1_SHARE_OF_DEPTH : depth;
        header.known[index] = histories[index].length;
        header.listed[index] = header.known[index] < most ? header.known[index] : most;
    }
    append_beside_trace(suffix, &header, sizeof header);
    for (Int index = 0; index < HISTORIES; index++) {
        const Use *use = histories[index].ends.older;
        for (u64 left = header.listed[index]; left; left--, use = use->older) put(use->line);
    }
    writing = True;
}

static void begin_slice(u64 slice) {
    if (writing && slice > regions[current][1]) writing = False, current++;
    if (!writing && current < region_count && slice == regions[current][0]) begin_region(slice);
}

static void begin_process(void) {
    if (!reference.counters) {
        build_model(&reference, (u64[])REFERENCE_DESIGN, zeroed);
        for (History *history = histories; history < histories + HISTORIES; history++)
            *history = (History){{&history->ends, &history->ends, -1}, new_line_table(sizeof(Use))};
    }
    writing = False;
    current = buffered = 0;
    begin_slice(0);
}

static void see(u64 event) {
    unsigned kind = kind_of(event);
    if (writing) put(event);
    if (current == region_count) return;
    if (kind <= DATA) {
        note(&histories[kind], event);
        if (!misses(&reference.l1[kind], event)) return;
        note(&histories[PAST_L1_MISSES], event);
        if (misses(&reference.outer.l2, event)) note(&histories[PAST_L2_MISSES], event);
    } else if (kind == BRANCH) {
        for (Int size = 0; size < PREDICTOR_SIZES; size++)
            train_direction(&reference.predictor, predictor_counters(size), event);
        remember_direction(&reference.predictor, event);
    } else {
        train_target(&reference.predictor, event);
    }
}

static void end_slice(u64 slice, u64 instructions, u64 next) {
    write_row(slice, &instructions, 1);
    if (writing) {
        put(event_of(OTHER, INSTRUCTIONS, instructions));
        flush();
    }
    begin_slice(next);
}

const Observer capture_observer = {read_option, begin_process, see, end_slice};
