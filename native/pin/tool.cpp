// A Pin tool that writes the same trace as the Valgrind tool. Pin runs threads at the same time,
// so the counters are atomic.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <map>
#include <string>
#include <vector>

#include "../common/counts.h"
#include "../common/modules.h"
#include "pin.H"

namespace {

KNOB<std::string> folder(KNOB_MODE_WRITEONCE, "pintool", "traces", "", "gets a trace per process");
KNOB<UINT64> interval(KNOB_MODE_WRITEONCE, "pintool", "interval", "0", "0: cut at markers");

struct Block {
    UINT64 executions;
    CountsBlock shape;
    std::string module, function;
    bool written;
    counts_u32 number;
};
typedef std::pair<std::string, std::pair<ADDRINT, UINT32> > BlockKey;

PIN_LOCK lock;  // guards everything but the counters
std::map<BlockKey, Block> known_blocks;
std::vector<Block *> blocks;
std::map<std::string, counts_u32> written_names;
CountsWriter writer;
std::string path;
UINT64 slice;
INT64 left_in_interval;
// 1 while the thread works for the program, and 0 while for an excluded module.
REG in_program;

void fail(const char *what) {
    std::string message = std::string("phasepoint: ") + what + " " + path + "\n";
    write(STDERR_FILENO, message.data(), message.size());
    PIN_ExitProcess(125);
}

// ---- The trace ----

void append_to_file(const char *bytes, counts_u32 size) {
    int file = open(path.c_str(), O_WRONLY | O_APPEND);
    if (file < 0 || write(file, bytes, size) != ssize_t(size)) fail("cannot write");
    close(file);
}

void begin_process() {
    PIN_InitLock(&lock);
    slice = 0;
    left_in_interval = interval.Value();
    written_names.clear();
    for (Block *block : blocks) block->executions = block->written = 0;
    // A process id comes back after an exec, and on other nodes.
    int file = -1;
    for (int attempt = 0; file < 0; attempt++) {
        path = folder.Value() + "/" + decstr(PIN_GetPid()) + "-" + decstr(attempt) + ".cpu";
        file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666);
        if (file < 0 && access(path.c_str(), F_OK) != 0) fail("cannot create");
    }
    close(file);
    counts_begin(&writer, append_to_file);
}

counts_u32 name_in_trace(const std::string &name) {
    if (!written_names.count(name)) written_names[name] = counts_name(&writer, name.data(), name.size());
    return written_names[name];
}

void write_slice(UINT64 number) {
    std::vector<CountsEntry> entries;
    for (Block *block : blocks) {
        if (!__atomic_load_n(&block->executions, __ATOMIC_RELAXED)) continue;
        if (!block->written) {
            block->shape.module = name_in_trace(block->module);
            block->shape.function = name_in_trace(block->function);
            block->number = counts_block(&writer, &block->shape);
            block->written = true;
        }
        entries.push_back({block->number, __atomic_exchange_n(&block->executions, 0, __ATOMIC_RELAXED)});
    }
    counts_slice(&writer, number, entries.data(), entries.size());
}

struct Locked {
    Locked() { PIN_GetLock(&lock, 1); }
    ~Locked() { PIN_ReleaseLock(&lock); }
};

void end_process() {
    Locked locked;
    write_slice(slice);
    counts_end(&writer);
}

// ---- Called as the program runs ----

void cut_at_marker(ADDRINT token, ADDRINT ended_slice) {
    Locked locked;
    if (ended_slice == 0) counts_process(&writer, token);
    write_slice(ended_slice);
    slice = ended_slice + 1;
}

void count(Block *block, ADDRINT weight) {
    __atomic_fetch_add(&block->executions, weight, __ATOMIC_RELAXED);
}

void count_in_interval(Block *block) {
    if (__atomic_load_n(&left_in_interval, __ATOMIC_RELAXED) <= 0) {
        Locked locked;
        if (left_in_interval <= 0) {
            write_slice(slice++);
            counts_flush(&writer);  // the file's growth is the only sign of progress
            __atomic_fetch_add(&left_in_interval, interval.Value(), __ATOMIC_RELAXED);
        }
    }
    __atomic_fetch_sub(&left_in_interval, block->shape.instructions, __ATOMIC_RELAXED);
    count(block, 1);
}

ADDRINT identity(ADDRINT value) { return value; }
ADDRINT is_true(BOOL value) { return value; }

// ---- Instrumenting ----

Block *block_for(BBL code, const std::string &module, ADDRINT base) {
    ADDRINT start = BBL_Address(code), end = start + BBL_Size(code);
    Locked locked;
    Block &block = known_blocks[BlockKey(module, std::make_pair(start - base, BBL_NumIns(code)))];
    if (block.shape.instructions) return &block;
    block.shape = {0, 0, start - base, counts_u32(end - start), BBL_NumIns(code), 0, 0};
    block.module = module;
    block.function = RTN_FindNameByAddress(start);
    for (INS ins = BBL_InsHead(code); INS_Valid(ins); ins = INS_Next(ins))
        if (INS_Opcode(ins) == XED_ICLASS_PAUSE) block.shape.flags |= COUNTS_HAS_PAUSE;
    INS last = BBL_InsTail(code);
    if (INS_IsDirectBranch(last) && INS_DirectControlFlowTargetAddress(last) < end) {
        block.shape.flags |= COUNTS_JUMPS_BACK;
        block.shape.loop_bytes = end - INS_DirectControlFlowTargetAddress(last);
    }
    blocks.push_back(&block);
    return &block;
}

void instrument_trace(TRACE trace, void *) {
    IMG image = IMG_FindByAddress(TRACE_Address(trace));
    std::string module = IMG_Valid(image) ? IMG_Name(image) : "jit";
    ModuleKind kind = module_kind(module.substr(module.rfind('/') + 1).c_str());
    // A simulator counts every instruction on its way to an interval, so then we do too.
    if (interval.Value()) kind = MODULE_PROGRAM;
    if (kind != MODULE_SYSTEM)
        TRACE_InsertCall(trace, IPOINT_BEFORE, AFUNPTR(identity), IARG_CALL_ORDER, CALL_ORDER_FIRST,
                         IARG_ADDRINT, ADDRINT(kind == MODULE_PROGRAM), IARG_RETURN_REGS, in_program,
                         IARG_END);
    if (kind == MODULE_EXCLUDED) return;

    for (BBL code = TRACE_BblHead(trace); BBL_Valid(code); code = BBL_Next(code)) {
        Block *block = block_for(code, module, IMG_Valid(image) ? IMG_LowAddress(image) : 0);
        INS head = BBL_InsHead(code);
        // Pin runs a REP as a loop. It counts once, as in the hardware's counters.
        bool repeats = INS_HasRealRep(head);
        if (repeats)
            INS_InsertIfCall(head, IPOINT_BEFORE, AFUNPTR(is_true), IARG_FIRST_REP_ITERATION, IARG_END);
        auto insert = repeats ? INS_InsertThenCall : INS_InsertCall;
        if (interval.Value())
            insert(head, IPOINT_BEFORE, AFUNPTR(count_in_interval), IARG_PTR, block, IARG_END);
        else
            insert(head, IPOINT_BEFORE, AFUNPTR(count), IARG_PTR, block, IARG_REG_VALUE, in_program,
                   IARG_END);
    }
}

void instrument_image(IMG image, void *) {
    RTN cut = RTN_FindByName(image, "phasepoint_cut");
    if (!RTN_Valid(cut) || interval.Value()) return;
    RTN_Open(cut);
    RTN_InsertCall(cut, IPOINT_BEFORE, AFUNPTR(cut_at_marker), IARG_FUNCARG_ENTRYPOINT_VALUE, 0,
                   IARG_FUNCARG_ENTRYPOINT_VALUE, 1, IARG_END);
    RTN_Close(cut);
}

void start_thread(THREADID thread, CONTEXT *context, INT32, void *) {
    PIN_SetContextReg(context, in_program, 1);
    Locked locked;
    counts_thread(&writer, thread, ~0ull);  // not counted by thread, so each is taken to work
}

void before_system_call(THREADID, CONTEXT *context, SYSCALL_STANDARD standard, void *) {
    if (PIN_GetSyscallNumber(context, standard) == SYS_execve) end_process();
}

}  // namespace

int main(int count, char **words) {
    PIN_InitSymbols();
    if (PIN_Init(count, words) || folder.Value().empty()) return 125;
    in_program = PIN_ClaimToolRegister();
    begin_process();
    IMG_AddInstrumentFunction(instrument_image, nullptr);
    TRACE_AddInstrumentFunction(instrument_trace, nullptr);
    PIN_AddThreadStartFunction(start_thread, nullptr);
    PIN_AddSyscallEntryFunction(before_system_call, nullptr);
    PIN_AddForkFunction(FPOINT_AFTER_IN_CHILD,
                        [](THREADID, const CONTEXT *, void *) { begin_process(); }, nullptr);
    PIN_AddFiniFunction([](INT32, void *) { end_process(); }, nullptr);
    PIN_StartProgram();
}
