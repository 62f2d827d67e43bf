/* The built-in model's caches and branch predictor, and the events that drive them. The Valgrind
 * tool runs it over a whole program, and replay/ over one region. It uses no library. */
#ifndef PHASEPOINT_MODEL_H
#define PHASEPOINT_MODEL_H

typedef unsigned long long u64;

/* ---- Events: a payload, 6 bits of detail and 2 of kind ---- */

enum { FETCH, DATA, BRANCH, OTHER };        /* an access has an address, and its size less 1 */
enum { INDIRECT_JUMP, INSTRUCTIONS };       /* the details of OTHER */
enum { LINE_BITS = 6, LINE_BYTES = 1 << LINE_BITS, PAYLOAD_SHIFT = 8, DETAIL_SHIFT = 2 };

static inline u64 event_of(u64 kind, u64 detail, u64 payload) {
    return payload << PAYLOAD_SHIFT | detail << DETAIL_SHIFT | kind;
}
static inline unsigned kind_of(u64 event) { return event & 3; }
static inline unsigned detail_of(u64 event) { return event >> DETAIL_SHIFT & 63; }
static inline u64 payload_of(u64 event) { return event >> PAYLOAD_SHIFT; }
static inline u64 first_line(u64 event) { return payload_of(event) >> LINE_BITS; }
static inline u64 last_line(u64 event) { return (payload_of(event) + detail_of(event)) >> LINE_BITS; }

/* ---- A cache: LRU, and allocating on every miss ---- */

typedef struct {
    u64 sets, ways;
    u64 *lines; /* each set's, the most recent first; 0 is an empty way */
} Cache;

typedef void *Allocate(u64 zeroed_bytes);

static inline Cache new_cache(u64 bytes, u64 ways, Allocate *allocate) {
    return (Cache){bytes / LINE_BYTES / ways, ways, allocate(bytes / LINE_BYTES * sizeof(u64))};
}

static inline u64 *set_of(const Cache *cache, u64 line) {
    u64 mask = cache->sets - 1;
    return cache->lines + cache->ways * (cache->sets & mask ? line % cache->sets : line & mask);
}

static inline int line_misses(const Cache *cache, u64 line) {
    u64 *set = set_of(cache, line), moved = line;
    if (__builtin_expect(*set == line, 1)) return 0;
    for (u64 way = 0; way < cache->ways; way++) {
        u64 held = set[way];
        set[way] = moved;
        if (held == line) return 0;
        moved = held;
    }
    return 1;
}

/* An access to two lines counts once, as in Cachegrind. */
static inline int misses(const Cache *cache, u64 event) {
    u64 first = first_line(event), last = last_line(event);
    int missed = line_misses(cache, first);
    return (last != first && line_misses(cache, last)) | missed;
}

/* ---- A predictor: gshare for directions, the last target for indirect jumps ---- */

enum { PREDICTOR_SIZES = 4, MOST_COUNTERS = 1 << 16, TARGETS = 1 << 10, SITE_BITS = 24 };

/* It keeps a table of each size, so that one capture holds the exact state of any of them. */
typedef struct {
    u64 history;
    unsigned targets[TARGETS];
    unsigned char counters[2 * MOST_COUNTERS]; /* a table of n counters starts at n */
} Predictor;

static inline u64 predictor_counters(int size) { return MOST_COUNTERS >> 2 * size; }

static inline int train_direction(Predictor *predictor, u64 counters, u64 event) {
    u64 index = (payload_of(event) ^ predictor->history) & (counters - 1);
    unsigned char *counter = &predictor->counters[counters + index];
    unsigned taken = detail_of(event), missed = (*counter >> 1) != taken;
    *counter += (taken & (*counter < 3)) - (!taken & (*counter > 0));
    return missed;
}

static inline void remember_direction(Predictor *predictor, u64 event) {
    predictor->history = predictor->history << 1 | detail_of(event);
}

static inline int train_target(Predictor *predictor, u64 event) {
    unsigned *known = &predictor->targets[payload_of(event) % TARGETS];
    unsigned target = payload_of(event) >> SITE_BITS, missed = *known != target;
    *known = target;
    return missed;
}

/* ---- The model ---- */

#define MODEL_COLUMNS \
    "instructions,data_accesses,branches,branch_misses,l1i_misses,l1d_misses,l2_misses,l3_misses"
enum { EXECUTED, ACCESSES, BRANCHES, BRANCH_MISSES, L1I_MISSES, L1D_MISSES, L2_MISSES, L3_MISSES, FIGURES };

/* A design is 9 numbers: the bytes and ways of L1I, L1D, L2 and L3 (0 if none), and the counters. */
enum { DESIGN_NUMBERS = 9 };

typedef struct {
    Cache l2, l3;
} Outer;

typedef struct {
    Cache l1[2]; /* by the event's kind */
    Outer outer;
    u64 counters;
    Predictor predictor;
    u64 figures[FIGURES];
} Model;

static inline Outer new_outer(const u64 *design, Allocate *allocate) {
    Outer outer = {new_cache(design[4], design[5], allocate)};
    if (design[6]) outer.l3 = new_cache(design[6], design[7], allocate);
    return outer;
}

static inline void build_model(Model *model, const u64 *design, Allocate *allocate) {
    model->l1[FETCH] = new_cache(design[0], design[1], allocate);
    model->l1[DATA] = new_cache(design[2], design[3], allocate);
    model->outer = new_outer(design, allocate);
    model->counters = design[8];
}

/* Takes an event as far as the first level, and says whether it missed there. */
static inline int run_core(Model *model, u64 event) {
    unsigned kind = kind_of(event);
    if (kind <= DATA) {
        int missed = misses(&model->l1[kind], event);
        model->figures[ACCESSES] += kind;
        model->figures[L1I_MISSES + kind] += missed;
        return missed;
    }
    if (kind == BRANCH) {
        model->figures[BRANCHES]++;
        model->figures[BRANCH_MISSES] += train_direction(&model->predictor, model->counters, event);
        remember_direction(&model->predictor, event);
    } else if (detail_of(event) == INDIRECT_JUMP) {
        model->figures[BRANCHES]++;
        model->figures[BRANCH_MISSES] += train_target(&model->predictor, event);
    } else {
        model->figures[EXECUTED] += payload_of(event);
    }
    return 0;
}

static inline void run_outer(const Outer *outer, u64 event, u64 *figures) {
    if (!misses(&outer->l2, event)) return;
    figures[L2_MISSES]++;
    if (outer->l3.lines) figures[L3_MISSES] += misses(&outer->l3, event);
}

/* ---- A captured region: this header, the histories, and then the events ---- */

/* The reference design, behind whose caches a capture keeps its histories. */
#define REFERENCE_DESIGN {32 << 10, 8, 32 << 10, 8, 512 << 10, 8, 0, 0, 1 << 14}

/* Each history lists lines, the most recent first: by their last fetch, their last data access,
 * their last miss in a reference L1 and their last miss in the reference L2. */
enum { PAST_FETCHES, PAST_DATA, PAST_L1_MISSES, PAST_L2_MISSES, HISTORIES };

#define REGION_MAGIC 0x316e6f6967657270ULL /* "pregion1" */

typedef struct {
    u64 magic, listed[HISTORIES], known[HISTORIES]; /* fewer are listed if a history was cut */
    Predictor predictor;
} RegionHeader;

#endif
