/* --reuse: how each slice uses memory, whatever the design (formats/reuse.py reads it).
 *
 * A line's age is the number of slices since its last use. Ages are kept in classes: class n has
 * those above 2^(n-1), up to 2^n. */
#include "observer.h"
#include "pub_tool_libcbase.h"

enum { RUNGS = 5, LOWEST_RUNG_BYTES = 128 << 10, RUNG_WAYS = 4, CLASSES = 24, GROUP = 1 << 10 };

static struct {
    u64 instructions, branch_misses, l1_misses;
    u64 rung_misses[RUNGS]; /* in a ladder of caches, each four times the last */
    u64 new_lines;
    u64 reused[CLASSES];  /* lines that the slice uses, by their age at its start */
    u64 younger[CLASSES]; /* all lines of a lower class, at its start */
} row;

static Model reference;
static Cache ladder[RUNGS];
static LineTable *last_use; /* in slices from 1 */
static UInt now = 1;
static u64 used_now[1 << 10]; /* some of this slice's lines, which spares most looks at the table */
/* How many lines were last used in each slice, and in each group of slices. */
static UInt *left_in_slice[(1 << CLASSES) / GROUP];
static u64 left_in_group[(1 << CLASSES) / GROUP];

static Bool read_option(const HChar *argument) { return VG_STREQ(argument, "--reuse"); }

static void begin_process(void) {
    VG_(memset)(&row, 0, sizeof row);
    VG_(memset)(reference.figures, 0, sizeof reference.figures);
    if (last_use) return;
    build_model(&reference, (u64[])REFERENCE_DESIGN, zeroed);
    for (Int rung = 0; rung < RUNGS; rung++)
        ladder[rung] = new_cache((u64)LOWEST_RUNG_BYTES << 2 * rung, RUNG_WAYS, zeroed);
    last_use = new_line_table(sizeof(UInt));
    left_in_slice[0] = zeroed(GROUP * sizeof(UInt));
}

static void count_left(UInt slice, Int change) {
    left_in_slice[slice / GROUP][slice % GROUP] += change;
    left_in_group[slice / GROUP] += change;
}

static u64 lines_used_since(UInt slice) {
    u64 lines = 0;
    for (; slice < now && slice % GROUP; slice++) lines += left_in_slice[slice / GROUP][slice % GROUP];
    for (; slice < now; slice += GROUP) lines += left_in_group[slice / GROUP];
    return lines;
}

static void look_up(u64 line) {
    UInt *last = record_of(last_use, line);
    if (*last == now) return;
    if (*last) {
        UInt age = now - *last;
        row.reused[age == 1 ? 0 : 32 - __builtin_clz(age - 1)]++;
        count_left(*last, -1);
    } else {
        row.new_lines++;
    }
    count_left(*last = now, 1);
}

static inline void use(u64 line) {
    u64 *recent = &used_now[line % (sizeof used_now / sizeof *used_now)];
    if (*recent != line) look_up(*recent = line);
}

static void see(u64 event) {
    if (kind_of(event) <= DATA) {
        use(first_line(event));
        if (last_line(event) != first_line(event)) use(last_line(event));
    }
    if (!run_core(&reference, event)) return;
    for (Int rung = 0; rung < RUNGS && misses(&ladder[rung], event); rung++) row.rung_misses[rung]++;
}

static void end_slice(u64 slice, u64 instructions, u64 next) {
    row.instructions = instructions;
    row.branch_misses = reference.figures[BRANCH_MISSES];
    row.l1_misses = reference.figures[L1I_MISSES] + reference.figures[L1D_MISSES];
    write_row(slice, (u64 *)&row, sizeof row / sizeof(u64));
    begin_process();
    /* The clock stops at its limit, and the reader refuses so long a run. */
    if (next == slice || now == (1 << CLASSES) - 1) return;
    VG_(memset)(used_now, 0, sizeof used_now);
    if (++now % GROUP == 0) left_in_slice[now / GROUP] = zeroed(GROUP * sizeof(UInt));
    for (Int class = 1; class < CLASSES; class++) {
        UInt age = 1 << (class - 1);
        row.younger[class] = lines_used_since(age < now ? now - age : 1);
    }
}

const Observer reuse_observer = {read_option, begin_process, see, end_slice, True};
