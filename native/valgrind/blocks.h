/* The blocks that Valgrind has translated, their counters, and the trace that they are written to. */
#ifndef PHASEPOINT_BLOCKS_H
#define PHASEPOINT_BLOCKS_H

#include "pub_tool_basics.h"

#include "../common/counts.h"
#include "../common/modules.h"

typedef struct {
    const HChar *path;
    Addr base; /* where the file's first byte is mapped */
    ModuleKind kind;
} Module;

Module module_at(Addr address);

/* The same block of the same file has one counter, wherever and however often it is loaded.
 * The name numbers in `shape` are left for this module to fill in. */
ULong *counter_for(const Module *module, Addr address, CountsBlock shape);

/* Starts a new file in `folder` with all counters at 0. Call it again in a forked child. */
void begin_trace(const HChar *folder);
const HChar *trace_name(void);
void write_process(ULong token);
void write_thread(ThreadId thread, ULong blocks_run);
void write_slice(ULong slice);
/* To the file that has the trace's name and then `suffix`. */
void append_beside_trace(const HChar *suffix, const void *bytes, UInt size);
void flush_trace(void);
void end_trace(void);

#endif
