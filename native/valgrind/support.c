/* What the observers share. */
#include "blocks.h"
#include "observer.h"
#include "pub_tool_hashtable.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_mallocfree.h"

enum { CHUNK_LINES = 1 << 10, RECENT_CHUNKS = 1 << 12, MOST_COLUMNS = 128 };

typedef struct Chunk {
    struct Chunk *next; /* the hash table's own two fields */
    UWord key;
    char records[];
} Chunk;

struct LineTable {
    SizeT record_bytes;
    VgHashTable *chunks;
    Chunk *recent[RECENT_CHUNKS];
};

void *zeroed(u64 bytes) { return VG_(calloc)("phasepoint.observer", 1, bytes); }

Int read_numbers(const HChar *text, u64 *numbers, Int most) {
    Int count = 0;
    for (HChar *end; *text && count < most; text = end + (*end == ','))
        numbers[count++] = VG_(strtoull10)(text, &end);
    return count;
}

void write_row(u64 slice, const u64 *numbers, Int count) {
    static HChar row[(MOST_COLUMNS + 1) * 21 + 1];
    Int length = VG_(sprintf)(row, "%llu", slice);
    for (Int index = 0; index < count; index++)
        length += VG_(sprintf)(row + length, ",%llu", numbers[index]);
    row[length++] = '\n';
    append_beside_trace(".slices", row, length);
}

LineTable *new_line_table(SizeT record_bytes) {
    LineTable *table = zeroed(sizeof *table);
    table->record_bytes = record_bytes;
    table->chunks = VG_(HT_construct)("phasepoint.lines");
    return table;
}

void *record_of(LineTable *table, u64 line) {
    UWord key = line / CHUNK_LINES;
    Chunk **recent = &table->recent[key % RECENT_CHUNKS];
    if (!*recent || (*recent)->key != key) {
        if (!(*recent = VG_(HT_lookup)(table->chunks, key))) {
            *recent = zeroed(sizeof(Chunk) + CHUNK_LINES * table->record_bytes);
            (*recent)->key = key;
            VG_(HT_add_node)(table->chunks, *recent);
        }
    }
    return (*recent)->records + line % CHUNK_LINES * table->record_bytes;
}
