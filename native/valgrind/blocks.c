#include "blocks.h"

#include "pub_tool_aspacemgr.h"
#include "pub_tool_debuginfo.h"
#include "pub_tool_deduppoolalloc.h"
#include "pub_tool_hashtable.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_mallocfree.h"
#include "pub_tool_vki.h"

enum { MOST_BLOCKS = 1 << 25, NOT_WRITTEN = -1 };

typedef struct Block {
    struct Block *next; /* the hash table's own two fields */
    UWord key;
    const HChar *module, *function; /* interned, so equal names are equal pointers */
    CountsBlock shape;
    UInt index;
    Int number_in_trace;
} Block;

typedef struct Name {
    struct Name *next;
    UWord key;
    UInt number_in_trace;
} Name;

static DedupPoolAlloc *strings;
static VgHashTable *known_blocks, *written_names;
/* Reserved whole, because translated code holds the counters' addresses. */
static ULong *counters;
static Block **blocks;
static CountsEntry *entries;
static UInt block_count;

static CountsWriter writer;
static HChar path[VKI_PATH_MAX + 64];

__attribute__((noreturn)) static void fail(const HChar *what) {
    VG_(umsg)("phasepoint: %s %s\n", what, path);
    VG_(exit)(125);
}

static void *reserve(SizeT bytes) {
    SysRes result = VG_(am_shadow_alloc)(bytes);
    if (sr_isError(result)) fail("out of memory for");
    return (void *)sr_Res(result);
}

static const HChar *intern(const HChar *text) {
    return VG_(allocEltDedupPA)(strings, VG_(strlen)(text) + 1, text);
}

Module module_at(Addr address) {
    const NSegment *segment = VG_(am_find_nsegment)(address);
    const HChar *file = segment ? VG_(am_get_filename)(segment) : NULL;
    if (!file) return (Module){intern("jit"), 0, MODULE_PROGRAM};
    /* Valgrind's own trampolines lie in its tool's file. */
    ModuleKind kind = segment->kind == SkFileV ? MODULE_EXCLUDED : module_kind(VG_(basename)(file));
    /* Linkers may leave gaps in memory that the file does not have, so walk back to its start. */
    const NSegment *first = segment, *before;
    while (first->offset && (before = VG_(am_find_nsegment)(first->start - 1)) &&
           before->ino == segment->ino && before->dev == segment->dev)
        first = before;
    return (Module){intern(file), first->start - first->offset, kind};
}

static Word compare_blocks(const void *left, const void *right) {
    const Block *a = left, *b = right;
    return a->module != b->module || a->shape.instructions != b->shape.instructions;
}

ULong *counter_for(const Module *module, Addr address, CountsBlock shape) {
    shape.offset = address - module->base;
    Block wanted = {NULL, shape.offset, module->path, NULL, shape, block_count, NOT_WRITTEN};
    Block *block = VG_(HT_gen_lookup)(known_blocks, &wanted, compare_blocks);
    if (!block) {
        if (block_count == MOST_BLOCKS) fail("more than 2^25 basic blocks for");
        const HChar *function;
        wanted.function = intern(
            VG_(get_fnname)(VG_(current_DiEpoch)(), address, &function) ? function : "");
        block = blocks[block_count++] = VG_(malloc)("phasepoint.block", sizeof *block);
        *block = wanted;
        VG_(HT_add_node)(known_blocks, block);
    }
    return &counters[block->index];
}

/* Opened each time, because programs close descriptors that they do not know. */
static void append(const HChar *name, Int flags, const void *bytes, UInt size) {
    Int file = VG_(fd_open)(name, VKI_O_WRONLY | VKI_O_APPEND | flags, 0666);
    if (file < 0 || VG_(write)(file, bytes, size) != (Int)size)
        fail("the disk is full or gone: cannot write");
    VG_(close)(file);
}

static void append_to_file(const char *bytes, counts_u32 size) { append(path, 0, bytes, size); }

void append_beside_trace(const HChar *suffix, const void *bytes, UInt size) {
    static HChar name[sizeof path + 64];
    VG_(snprintf)(name, sizeof name, "%s%s", path, suffix);
    append(name, VKI_O_CREAT, bytes, size);
}

void begin_trace(const HChar *folder) {
    if (!counters) {
        strings = VG_(newDedupPA)(1 << 16, 1, VG_(malloc), "phasepoint.strings", VG_(free));
        known_blocks = VG_(HT_construct)("phasepoint.blocks");
        counters = reserve(MOST_BLOCKS * sizeof *counters);
        blocks = reserve(MOST_BLOCKS * sizeof *blocks);
        entries = reserve(MOST_BLOCKS * sizeof *entries);
    }
    written_names = VG_(HT_construct)("phasepoint.names");
    for (UInt index = 0; index < block_count; index++) {
        counters[index] = 0;
        blocks[index]->number_in_trace = NOT_WRITTEN;
    }
    /* A process id comes back after an exec, and on other nodes. */
    for (Int attempt = 0;; attempt++) {
        VG_(snprintf)(path, sizeof path, "%s/%d-%d.cpu", folder, VG_(getpid)(), attempt);
        SysRes file = VG_(open)(path, VKI_O_WRONLY | VKI_O_CREAT | VKI_O_EXCL, 0666);
        if (!sr_isError(file)) {
            VG_(close)(sr_Res(file));
            break;
        }
        if (sr_Err(file) != VKI_EEXIST) fail("cannot create");
    }
    counts_begin(&writer, append_to_file);
}

const HChar *trace_name(void) { return VG_(basename)(path); }

static UInt name_in_trace(const HChar *text) {
    Name *name = VG_(HT_lookup)(written_names, (UWord)text);
    if (!name) {
        name = VG_(malloc)("phasepoint.name", sizeof *name);
        *name = (Name){NULL, (UWord)text, counts_name(&writer, text, VG_(strlen)(text))};
        VG_(HT_add_node)(written_names, name);
    }
    return name->number_in_trace;
}

static UInt block_in_trace(Block *block) {
    if (block->number_in_trace == NOT_WRITTEN) {
        block->shape.module = name_in_trace(block->module);
        block->shape.function = name_in_trace(block->function);
        block->number_in_trace = counts_block(&writer, &block->shape);
    }
    return block->number_in_trace;
}

void write_slice(ULong slice) {
    UInt count = 0;
    for (UInt group = 0; group < block_count; group += 8) {
        /* Nearly all counters are 0 in any one slice. */
        const ULong *c = &counters[group];
        if (!(c[0] | c[1] | c[2] | c[3] | c[4] | c[5] | c[6] | c[7])) continue;
        for (UInt index = group; index < group + 8; index++) {
            if (!counters[index]) continue;
            entries[count++] = (CountsEntry){block_in_trace(blocks[index]), counters[index]};
            counters[index] = 0;
        }
    }
    counts_slice(&writer, slice, entries, count);
}

void write_process(ULong token) { counts_process(&writer, token); }

void write_thread(ThreadId thread, ULong blocks_run) { counts_thread(&writer, thread, blocks_run); }

void flush_trace(void) { counts_flush(&writer); }

void end_trace(void) { counts_end(&writer); }
