/* Writes a counts trace (docs/formats.md). Plain C without libc, so that it runs inside Valgrind
 * and Pin as well as in the GPU profilers. */
#ifndef PHASEPOINT_COUNTS_H
#define PHASEPOINT_COUNTS_H

typedef unsigned int counts_u32;
typedef unsigned long long counts_u64;

enum { COUNTS_VERSION = 1 };
enum { COUNTS_NAME = 1, COUNTS_BLOCK, COUNTS_SLICE, COUNTS_PROCESS, COUNTS_END, COUNTS_THREAD };
enum { COUNTS_HAS_PAUSE = 1, COUNTS_JUMPS_BACK = 2 };

/* Names and blocks are numbered from 0, in the order in which they are written. */
typedef struct {
    counts_u32 module, function;
    counts_u64 offset;
    counts_u32 bytes, instructions, flags;
    counts_u32 loop_bytes; /* with COUNTS_JUMPS_BACK: from the jump's target to the block's end */
} CountsBlock;

typedef struct __attribute__((packed)) {
    counts_u32 block;
    counts_u64 executions;
} CountsEntry;

typedef struct {
    void (*append_to_file)(const char *bytes, counts_u32 size);
    counts_u32 names, blocks, used;
    char buffer[1 << 18];
} CountsWriter;

static inline void counts_flush(CountsWriter *writer) {
    writer->append_to_file(writer->buffer, writer->used);
    writer->used = 0;
}

static inline void counts_put(CountsWriter *writer, const void *data, counts_u64 size) {
    const char *bytes = (const char *)data;
    while (size--) {
        if (writer->used == sizeof writer->buffer) counts_flush(writer);
        writer->buffer[writer->used++] = *bytes++;
    }
}

static inline void counts_record(CountsWriter *writer, counts_u32 kind, counts_u64 size) {
    counts_u32 head[2] = {kind, (counts_u32)size};
    counts_put(writer, head, sizeof head);
}

/* Also restarts a writer that was inherited through fork. */
static inline void counts_begin(CountsWriter *writer, void (*append)(const char *, counts_u32)) {
    counts_u32 version = COUNTS_VERSION;
    writer->append_to_file = append;
    writer->names = writer->blocks = writer->used = 0;
    counts_put(writer, "PPCOUNTS", 8);
    counts_put(writer, &version, sizeof version);
}

static inline counts_u32 counts_name(CountsWriter *writer, const char *name, counts_u64 length) {
    counts_record(writer, COUNTS_NAME, length);
    counts_put(writer, name, length);
    return writer->names++;
}

static inline counts_u32 counts_block(CountsWriter *writer, const CountsBlock *block) {
    counts_record(writer, COUNTS_BLOCK, sizeof *block);
    counts_put(writer, block, sizeof *block);
    return writer->blocks++;
}

/* Slices may come in any order; records of the same slice add up. */
static inline void counts_slice(CountsWriter *writer, counts_u64 slice, const CountsEntry *entries,
                                counts_u64 count) {
    counts_record(writer, COUNTS_SLICE, sizeof slice + count * sizeof *entries);
    counts_put(writer, &slice, sizeof slice);
    counts_put(writer, entries, count * sizeof *entries);
}

/* Ties this trace to the marks of the same process. */
static inline void counts_process(CountsWriter *writer, counts_u64 token) {
    counts_record(writer, COUNTS_PROCESS, sizeof token);
    counts_put(writer, &token, sizeof token);
}

/* About how many blocks a thread has run. Its last record holds. */
static inline void counts_thread(CountsWriter *writer, counts_u64 thread, counts_u64 blocks) {
    counts_u64 body[2] = {thread, blocks};
    counts_record(writer, COUNTS_THREAD, sizeof body);
    counts_put(writer, body, sizeof body);
}

/* A trace is whole if this record is its last. More may follow it, as after a failed exec. */
static inline void counts_end(CountsWriter *writer) {
    counts_record(writer, COUNTS_END, 0);
    counts_flush(writer);
}

#endif
