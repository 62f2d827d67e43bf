/* A Valgrind tool that counts the basic blocks of all threads, with counters inlined in the code.
 * Valgrind runs one thread at a time, so the counters need no locks. */
#include <cpuid.h>

#include "blocks.h"
#include "ir.h"
#include "libvex_guest_amd64.h"
#include "observer.h"
#include "operands.h"
#include "pub_tool_debuginfo.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_machine.h"
#include "pub_tool_mallocfree.h"
#include "pub_tool_options.h"
#include "pub_tool_threadstate.h"
#include "pub_tool_tooliface.h"
#include "pub_tool_vkiscnums.h"

static const HChar *folder;
static Long interval; /* 0: cut at markers */

static const Observer *observer;

static ULong slice;
static Long left_in_interval, left_at_last_cut;

/* 1 while the running thread works for the program, and 0 while for an excluded module. System
 * libraries add this to their counters, where the program adds 1. */
static ULong in_program = 1;
static ULong *thread_in_program;

static ULong *blocks_of_thread, dispatched_at_resume;

static void cut_at_marker(ULong token, ULong ended_slice) {
    if (ended_slice == 0) write_process(token);
    write_slice(ended_slice);
    slice = ended_slice + 1;
}

static void tell_observer(ULong next_slice) {
    if (observer) observer->end_slice(slice, left_at_last_cut - left_in_interval, next_slice);
    left_at_last_cut = left_in_interval;
}

/* The overshoot carries over, so slice n starts within one block of n * interval, as in gem5. */
static void cut_at_interval(void) {
    tell_observer(slice + 1);
    if (!observer || observer->with_vectors) write_slice(slice);
    slice++;
    flush_trace(); /* the file's growth is the only sign of progress */
    left_at_last_cut = left_in_interval += interval;
}

/* ---- Finding blocks ---- */

static Bool is_pause(const IRStmt *mark) {
    const UChar *bytes = (const UChar *)mark->Ist.IMark.addr;
    return mark->Ist.IMark.len == 2 && bytes[0] == 0xF3 && bytes[1] == 0x90;
}

static void note_jump(CountsBlock *shape, Addr start, Addr target) {
    Addr end = start + shape->bytes;
    if (target < end && end - target < (1u << 31)) {
        shape->flags |= COUNTS_JUMPS_BACK;
        shape->loop_bytes = end - target;
    }
}

/* Describes the block that starts at statement `first`, and returns the statement after it. A
 * superblock can hold several: Valgrind decodes on past JRCXZ, and a REP gets one to itself. */
static Int find_block(const IRSB *in, Int first, CountsBlock *shape) {
    Addr start = in->stmts[first]->Ist.IMark.addr;
    Bool ended = is_repeated_string_instruction(in->stmts[first]);
    *shape = (CountsBlock){0};
    for (Int index = first; index < in->stmts_used; index++) {
        const IRStmt *statement = in->stmts[index];
        if (statement->tag == Ist_IMark) {
            if (index > first && (ended || is_repeated_string_instruction(statement))) return index;
            shape->instructions++;
            shape->bytes += statement->Ist.IMark.len;
            if (is_pause(statement)) shape->flags |= COUNTS_HAS_PAUSE;
        } else if (statement->tag == Ist_Exit && statement->Ist.Exit.jk == Ijk_Boring) {
            ended = True;
            note_jump(shape, start, statement->Ist.Exit.dst->Ico.U64);
        }
    }
    if (in->next->tag == Iex_Const && in->jumpkind == Ijk_Boring)
        note_jump(shape, start, in->next->Iex.Const.con->Ico.U64);
    return in->stmts_used;
}

/* ---- MKL ---- */

/* Valgrind presents every processor as Intel's. On another maker's, MKL runs kernels that no variable
 * turns off, so it is shown the real processor, with only Valgrind's instruction sets. */
static void show_real_processor(VexGuestAMD64State *state, ULong leaf, ULong subleaf) {
    UInt a, b, c, d;
    __cpuid(0, a, b, c, d);
    if (b == signature_INTEL_ebx) return;
    __cpuid_count(leaf, subleaf, a, b, c, d);
    if ((UInt)leaf == 7 || (UInt)leaf == 0xD || (UInt)leaf == 0x80000001) return;
    state->guest_RAX = a, state->guest_RBX = b;
    if ((UInt)leaf != 1) state->guest_RCX = c, state->guest_RDX = d;
}

static Bool is_mkls_cpuid(const IRStmt *statement, const Module *module, Addr address) {
    if (statement->tag != Ist_Dirty || !VG_(strstr)(statement->Ist.Dirty.details->cee->name, "CPUID"))
        return False;
    const HChar *name;
    return VG_(strstr)(module->path, "/libmkl_") ||
           (VG_(get_fnname)(VG_(current_DiEpoch)(), address, &name) && VG_(strncmp)(name, "mkl_", 4) == 0);
}

static void copy_cpuid_of_mkl(IRSB *out, IRStmt *statement) {
    IRExpr *leaf = guest_register(out, offsetof(VexGuestAMD64State, guest_RAX));
    IRExpr *subleaf = guest_register(out, offsetof(VexGuestAMD64State, guest_RCX));
    addStmtToIRSB(out, statement);
    IRDirty *after = deepCopyIRDirty(statement->Ist.Dirty.details);
    after->cee = mkIRCallee(0, "show_real_processor", show_real_processor);
    after->args = mkIRExprVec_3(IRExpr_GSPTR(), leaf, subleaf);
    for (Int index = 0; index < after->nFxState; index++) after->fxState[index].fx = Ifx_Modify;
    addStmtToIRSB(out, IRStmt_Dirty(after));
}

/* ---- Instrumenting ---- */

static void count(IRSB *out, ULong *counter, IRExpr *weight, UInt instructions) {
    if (interval) {
        IRExpr *due = IRExpr_Binop(Iop_CmpLE64S, load(out, &left_in_interval), constant(0));
        call(out, "cut_at_interval", cut_at_interval, mkIRExprVec_0(), evaluate(out, Ity_I1, due));
        update(out, &left_in_interval, Iop_Sub64, constant(instructions));
    }
    update(out, counter, Iop_Add64, weight);
}

/* Valgrind runs a REP as a jump to itself. Taking each such jump back counts it once, as the
 * hardware's counters do. */
static void uncount(IRSB *out, ULong *counter, IRExpr *weight, IRExpr *guard) {
    if (guard) weight = evaluate(out, Ity_I64, IRExpr_ITE(guard, weight, constant(0)));
    if (interval) update(out, &left_in_interval, Iop_Add64, weight);
    update(out, counter, Iop_Sub64, weight);
}

static Int copy_counted_block(IRSB *out, const IRSB *in, Int first, const Module *module) {
    CountsBlock shape;
    Int end = find_block(in, first, &shape);
    Addr start = in->stmts[first]->Ist.IMark.addr;
    Bool repeats = is_repeated_string_instruction(in->stmts[first]);
    ULong *counter = counter_for(module, start, shape);

    addStmtToIRSB(out, in->stmts[first]);
    IRExpr *weight = module->kind == MODULE_SYSTEM ? load(out, &in_program) : constant(1);
    count(out, counter, weight, shape.instructions);
    for (Int index = first + 1; index < end; index++) {
        IRStmt *statement = in->stmts[index];
        if (repeats && statement->tag == Ist_Exit && statement->Ist.Exit.dst->Ico.U64 == start)
            uncount(out, counter, weight, statement->Ist.Exit.guard);
        if (is_mkls_cpuid(statement, module, start))
            copy_cpuid_of_mkl(out, statement);
        else
            addStmtToIRSB(out, statement);
    }
    if (repeats && end == in->stmts_used && in->next->tag == Iex_Const &&
        in->next->Iex.Const.con->Ico.U64 == start)
        uncount(out, counter, weight, NULL);
    return end;
}

static Bool is_cut_function(Addr address) {
    const HChar *name;
    return VG_(get_fnname_if_entry)(VG_(current_DiEpoch)(), address, &name) &&
           VG_(strcmp)(name, "phasepoint_cut") == 0;
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *in, const VexGuestLayout *layout,
                        const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word,
                        IRType host_word) {
    Addr start = extents->base[0];
    Module module = module_at(start);
    /* A simulator counts every instruction on its way to an interval, so then we do too. */
    if (interval) module.kind = MODULE_PROGRAM;
    if (observer) in = observer->see ? with_events(in, observer->see) : observer->instrument(in);

    IRSB *out = deepCopyIRSBExceptStmts(in);
    if (module.kind == MODULE_EXCLUDED && is_cut_function(start)) {
        IRExpr *token = guest_register(out, offsetof(VexGuestAMD64State, guest_RDI));
        IRExpr *ended = guest_register(out, offsetof(VexGuestAMD64State, guest_RSI));
        call(out, "cut_at_marker", cut_at_marker, mkIRExprVec_2(token, ended), NULL);
    }
    for (Int index = 0; index < in->stmts_used;) {
        if (in->stmts[index]->tag == Ist_IMark && module.kind != MODULE_EXCLUDED)
            index = copy_counted_block(out, in, index, &module);
        else
            addStmtToIRSB(out, in->stmts[index++]);
    }
    /* Only an indirect jump or a return leaves a module. */
    if (!interval && module.kind != MODULE_SYSTEM && in->next->tag != Iex_Const)
        store(out, &in_program, constant(module.kind == MODULE_PROGRAM));
    return out;
}

/* ---- Threads and processes ---- */

static void resume_thread(ThreadId thread, ULong dispatched) {
    in_program = thread_in_program[thread];
    dispatched_at_resume = dispatched;
}

static void suspend_thread(ThreadId thread, ULong dispatched) {
    thread_in_program[thread] = in_program;
    blocks_of_thread[thread] += dispatched - dispatched_at_resume;
}

static void create_thread(ThreadId parent, ThreadId child) {
    thread_in_program[child] = parent == VG_INVALID_THREADID || thread_in_program[parent];
}

static void begin_process(ThreadId thread) {
    slice = 0;
    left_at_last_cut = left_in_interval = interval;
    VG_(memset)(blocks_of_thread, 0, VG_N_THREADS * sizeof(ULong));
    begin_trace(folder);
    if (observer) observer->begin_process();
}

static void end_process(Int status) {
    tell_observer(slice);
    write_slice(slice);
    for (ThreadId thread = 0; thread < VG_N_THREADS; thread++)
        if (blocks_of_thread[thread]) write_thread(thread, blocks_of_thread[thread]);
    end_trace();
}

static void before_system_call(ThreadId thread, UInt number, UWord *arguments, UInt size) {
    if (number == __NR_execve || number == __NR_execveat) end_process(0);
}

static void after_system_call(ThreadId thread, UInt number, UWord *arguments, UInt size,
                              SysRes result) {}

/* ---- Start-up ---- */

static Bool read_option(const HChar *argument) {
    const Observer *observers[] = {&reuse_observer, &capture_observer, &model_observer, &champsim_observer};
    for (UInt index = 0; index < sizeof observers / sizeof *observers; index++) {
        if (!observers[index]->read_option(argument)) continue;
        observer = observers[index];
        return True;
    }
    return VG_STR_CLO(argument, "--traces", folder) ||
           VG_BINT_CLO(argument, "--interval", interval, 1000, 1LL << 60);
}

static void print_usage(void) {
    VG_(printf)("    --traces=<folder>   where to write a trace for each process\n"
                "    --interval=<n>      cut every n instructions instead of at markers\n"
                "  With --interval, one of:\n"
                "    --reuse             write how each slice uses memory\n"
                "    --region=<a>,<b>    capture slices a to b (repeatable, in order)\n"
                "      --depth=<n>       with a history of up to n lines\n"
                "    --model=<numbers>   write a design's figures for each slice\n"
                "    --champsim=<folder> make a pipe there, and send it a ChampSim trace\n");
}

static void print_debug_usage(void) {}

static void after_options(void) {
    if (!folder) VG_(fmsg_bad_option)("--traces", "This option is required.\n");
    /* Both would put one instruction in a superblock twice, or run past the end of a block. */
    VG_(clo_vex_control).guest_chase = False;
    VG_(clo_vex_control).iropt_unroll_thresh = 0;
    thread_in_program = VG_(calloc)("phasepoint.threads", VG_N_THREADS, sizeof(ULong));
    blocks_of_thread = VG_(calloc)("phasepoint.threads", VG_N_THREADS, sizeof(ULong));
    begin_process(VG_INVALID_THREADID);
}

static void before_options(void) {
    VG_(details_name)("phasepoint");
    VG_(details_version)(NULL);
    VG_(details_description)("basic block vectors of all threads");
    VG_(details_copyright_author)("Part of phasepoint.");
    VG_(details_bug_reports_to)("the phasepoint project");
    VG_(basic_tool_funcs)(after_options, instrument, end_process);
    VG_(needs_command_line_options)(read_option, print_usage, print_debug_usage);
    VG_(needs_syscall_wrapper)(before_system_call, after_system_call);
    VG_(track_start_client_code)(resume_thread);
    VG_(track_stop_client_code)(suspend_thread);
    VG_(track_pre_thread_ll_create)(create_thread);
    VG_(atfork)(NULL, NULL, begin_process);
}

VG_DETERMINE_INTERFACE_VERSION(before_options)
