/* --champsim: sends every instruction down a pipe, as a record of a ChampSim trace.
 *
 * ChampSim infers a branch's kind from the registers that it uses (its inc/instruction.h), so a
 * branch gets those of its Pin tracer. So does a REP get a record for each repetition. */
#include "blocks.h"
#include "ir.h"
#include "observer.h"
#include "operands.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_options.h"
#include "pub_tool_vki.h"

/* The core's: moves a descriptor to where the program cannot close it, until an exec does. */
extern Int VG_(safe_fd)(Int descriptor);

typedef struct {
    ULong address;
    UChar is_branch, taken, written[2], read[4];
    ULong stores[MOST_STORES], loads[MOST_LOADS];
} Record;

enum { BUFFERED = 1 << 12 };

static const HChar *pipes;
static Int pipe = -1;
static Record buffer[BUFFERED], *next = buffer;

static void flush(void) {
    Int size = (next - buffer) * sizeof(Record);
    if (VG_(write)(pipe, buffer, size) != size) {
        VG_(umsg)("phasepoint: nothing reads the trace in %s\n", pipes);
        VG_(exit)(125);
    }
    next = buffer;
}

static Bool read_option(const HChar *argument) { return VG_STR_CLO(argument, "--champsim", pipes); }

/* Opening waits for the reader, who watches the folder. */
static void begin_process(void) {
    static HChar path[2 * VKI_PATH_MAX];
    /* In a longer superblock, Valgrind takes out the reads of registers that it has just written. */
    VG_(clo_vex_control).guest_max_insns = 1;
    if (pipe >= 0) VG_(close)(pipe);
    next = buffer;
    VG_(snprintf)(path, sizeof path, "%s/%s", pipes, trace_name());
    VG_(mknod)(path, VKI_S_IFIFO | 0600, 0);
    if ((pipe = VG_(fd_open)(path, VKI_O_WRONLY, 0)) >= 0) pipe = VG_(safe_fd)(pipe);
}

static void end_slice(u64 slice, u64 instructions, u64 next_slice) {
    flush();
    write_row(slice, &instructions, 1); /* the table's growth is the only sign of progress */
}

/* ---- Registers ---- */

static void follow_pin(Operands *found) {
    Registers computed = found->read & ~(bit(STACK_POINTER) | bit(FLAGS));
    /* A target from a fixed address or from the stack must still look indirect. */
    Registers target = !found->indirect ? 0 : computed ? computed : bit(DATA_SEGMENT);
    Registers pointer = bit(INSTRUCTION_POINTER), stack = bit(STACK_POINTER);
    switch (found->flow) {
    case GOES_ON: return;
    case CONDITIONAL: found->read |= pointer; break;
    case JUMP: found->read = found->indirect ? target : pointer; break;
    case CALL: found->read = pointer | stack | target; break;
    case RETURN: found->read = stack; break;
    }
    found->written |= pointer;
}

/* If they are too many, the flags give way first. */
static void list_registers(Registers set, UChar *list, Int room) {
    if (__builtin_popcountll(set) > room) set &= ~bit(FLAGS);
    for (; set && room; set &= set - 1, room--) *list++ = __builtin_ctzll(set);
}

/* ---- Instrumenting ---- */

static void set_field(IRSB *out, IRExpr *record, SizeT offset, IRExpr *value) {
    IRExpr *field = evaluate(out, Ity_I64, IRExpr_Binop(Iop_Add64, record, constant(offset)));
    addStmtToIRSB(out, IRStmt_Store(Iend_LE, field, value));
}

static IRExpr *begin_record(IRSB *out, Addr address, const Operands *found) {
    union {
        Record record;
        ULong words[sizeof(Record) / sizeof(ULong)];
    } known = {{address, found->flow != GOES_ON, found->flow != GOES_ON}};
    list_registers(found->written, known.record.written, sizeof known.record.written);
    list_registers(found->read, known.record.read, sizeof known.record.read);

    IRExpr *full = IRExpr_Binop(Iop_CmpEQ64, load(out, &next), constant((Addr)(buffer + BUFFERED)));
    call(out, "flush", flush, mkIRExprVec_0(), evaluate(out, Ity_I1, full));
    IRExpr *record = load(out, &next);
    for (UInt word = 0; word < sizeof known.words / sizeof(ULong); word++)
        set_field(out, record, word * sizeof(ULong), constant(known.words[word]));
    update(out, &next, Iop_Add64, constant(sizeof(Record)));
    return record;
}

static IRExpr *if_so(IRSB *out, IRExpr *guard, IRExpr *value) {
    return guard ? evaluate(out, Ity_I64, IRExpr_ITE(guard, value, constant(0))) : value;
}

static void set_addresses(IRSB *out, IRExpr *record, SizeT offset, const Accesses *accesses, Int at) {
    for (Int index = 0; index < accesses->count; index++) {
        const Access *access = &accesses->each[index];
        if (access->statement != at) continue;
        IRExpr *address = if_so(out, access->guard, access->address);
        set_field(out, record, offset + index * sizeof(ULong), address);
    }
}

static IRSB *instrument(const IRSB *in) {
    IRSB *out = deepCopyIRSBExceptStmts(in);
    Operands found = find_operands(in);
    follow_pin(&found);
    IRExpr *record = NULL;
    for (Int index = 0; index < in->stmts_used; index++) {
        IRStmt *statement = in->stmts[index];
        set_addresses(out, record, offsetof(Record, stores), &found.stores, index);
        set_addresses(out, record, offsetof(Record, loads), &found.loads, index);
        if (index == found.decision) {
            IRExpr *taken = statement->Ist.Exit.guard;
            if (found.inverted) taken = evaluate(out, Ity_I1, IRExpr_Unop(Iop_Not1, taken));
            taken = evaluate(out, Ity_I8, IRExpr_Unop(Iop_1Uto8, taken));
            set_field(out, record, offsetof(Record, taken), taken);
        } else if (index == found.nothing_to_repeat) {
            IRExpr *size = if_so(out, statement->Ist.Exit.guard, constant(sizeof(Record)));
            update(out, &next, Iop_Sub64, size);
        }
        addStmtToIRSB(out, statement);
        if (statement->tag == Ist_IMark) record = begin_record(out, statement->Ist.IMark.addr, &found);
    }
    return out;
}

const Observer champsim_observer = {read_option, begin_process, NULL, end_slice, .instrument = instrument};
