/* Observers follow every memory access and branch, for studies of designs. An ordinary profile has
 * none, and its code is instrumented with nothing of this. */
#ifndef PHASEPOINT_OBSERVER_H
#define PHASEPOINT_OBSERVER_H

#include "pub_tool_basics.h"
#include "pub_tool_tooliface.h"

#include "model.h"

typedef struct {
    Bool (*read_option)(const HChar *argument); /* the one that takes an option is chosen */
    void (*begin_process)(void);
    void (*see)(u64 event);
    /* A process that fails to exec goes on, so `next` may be the same slice. */
    void (*end_slice)(u64 slice, u64 instructions, u64 next);
    Bool with_vectors; /* they are large, and only a profile needs them */
    IRSB *(*instrument)(const IRSB *in); /* in place of `see`, where events do not say enough */
} Observer;

extern const Observer reuse_observer, capture_observer, model_observer, champsim_observer;

/* events.c: the same code, with a call of `see` for each event. */
IRSB *with_events(const IRSB *in, void (*see)(u64));

/* ---- support.c ---- */

void *zeroed(u64 bytes);
/* Reads numbers that commas separate, and returns how many. */
Int read_numbers(const HChar *text, u64 *numbers, Int most);
/* Appends a line to the process's table of slices. */
void write_row(u64 slice, const u64 *numbers, Int count);

/* A zeroed record for each line of memory, made when first asked for. */
typedef struct LineTable LineTable;
LineTable *new_line_table(SizeT record_bytes);
void *record_of(LineTable *table, u64 line);

#endif
