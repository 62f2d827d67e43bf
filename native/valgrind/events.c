/* Finds the fetches, data accesses and branches of a superblock. */
#include "ir.h"
#include "observer.h"

typedef struct {
    IRSB *out;
    void (*see)(u64);
    Addr address, end; /* of the current instruction */
    u64 fetched_line;
    const IRExpr *loaded; /* the address that this instruction last read */
} Walk;

static void emit(Walk *walk, IRExpr *event, IRExpr *guard) {
    call(walk->out, "see", walk->see, mkIRExprVec_1(event), guard);
}

/* Emits `event` with `value` in its bits from `shift` up. */
static void emit_with(Walk *walk, u64 event, IRExpr *value, UChar shift, IRExpr *guard) {
    IRExpr *moved = IRExpr_Binop(Iop_Shl64, value, IRExpr_Const(IRConst_U8(shift)));
    IRExpr *whole = IRExpr_Binop(Iop_Or64, evaluate(walk->out, Ity_I64, moved), constant(event));
    emit(walk, evaluate(walk->out, Ity_I64, whole), guard);
}

/* A fetch from the line of the one before can change no cache, so it is left out. */
static void fetch(Walk *walk, const IRStmt *mark) {
    UInt length = mark->Ist.IMark.len ? mark->Ist.IMark.len : 1;
    u64 event = event_of(FETCH, length - 1, mark->Ist.IMark.addr);
    if (first_line(event) != walk->fetched_line || last_line(event) != walk->fetched_line)
        emit(walk, constant(event), NULL);
    walk->fetched_line = last_line(event);
    walk->address = mark->Ist.IMark.addr;
    walk->end = walk->address + length;
    walk->loaded = NULL;
}

static void touch(Walk *walk, IRExpr *address, Int bytes, IRExpr *guard) {
    u64 event = event_of(DATA, (bytes < LINE_BYTES ? bytes : LINE_BYTES) - 1, 0);
    emit_with(walk, event, address, PAYLOAD_SHIFT, guard);
}

/* An instruction that changes memory in place makes one access. */
static void write_to(Walk *walk, IRExpr *address, Int bytes) {
    if (!walk->loaded || !eqIRAtom(walk->loaded, address)) touch(walk, address, bytes, NULL);
}

static Int size_of(const Walk *walk, const IRExpr *value) {
    return sizeofIRType(typeOfIRExpr(walk->out->tyenv, value));
}

/* Valgrind runs a REP, and retries an atomic, by a jump to the same instruction. */
static void branch(Walk *walk, const IRSB *in, const IRStmt *exit) {
    Addr target = exit->Ist.Exit.dst->Ico.U64;
    Bool repeats = in->next->tag == Iex_Const && in->next->Iex.Const.con->Ico.U64 == walk->address;
    if (exit->Ist.Exit.jk != Ijk_Boring || target == walk->address || repeats) return;
    IRExpr *taken = exit->Ist.Exit.guard;
    if (target == walk->end) taken = evaluate(walk->out, Ity_I1, IRExpr_Unop(Iop_Not1, taken));
    taken = evaluate(walk->out, Ity_I64, IRExpr_Unop(Iop_1Uto64, taken));
    emit_with(walk, event_of(BRANCH, 0, walk->address), taken, DETAIL_SHIFT, NULL);
}

static void before(Walk *walk, const IRSB *in, const IRStmt *statement) {
    switch (statement->tag) {
    case Ist_WrTmp: {
        const IRExpr *value = statement->Ist.WrTmp.data;
        if (value->tag != Iex_Load) break;
        touch(walk, value->Iex.Load.addr, sizeofIRType(value->Iex.Load.ty), NULL);
        walk->loaded = value->Iex.Load.addr;
        break;
    }
    case Ist_Store:
        write_to(walk, statement->Ist.Store.addr, size_of(walk, statement->Ist.Store.data));
        break;
    case Ist_CAS: {
        const IRCAS *swap = statement->Ist.CAS.details;
        write_to(walk, swap->addr, size_of(walk, swap->dataLo) * (swap->dataHi ? 2 : 1));
        break;
    }
    case Ist_LoadG: {
        const IRLoadG *load = statement->Ist.LoadG.details;
        IRType widened, loaded;
        typeOfIRLoadGOp(load->cvt, &widened, &loaded);
        touch(walk, load->addr, sizeofIRType(loaded), load->guard);
        break;
    }
    case Ist_StoreG: {
        const IRStoreG *store = statement->Ist.StoreG.details;
        touch(walk, store->addr, size_of(walk, store->data), store->guard);
        break;
    }
    case Ist_Dirty: {
        const IRDirty *helper = statement->Ist.Dirty.details;
        if (helper->mFx != Ifx_None) touch(walk, helper->mAddr, helper->mSize, helper->guard);
        break;
    }
    case Ist_Exit:
        branch(walk, in, statement);
        break;
    default:
        break;
    }
}

IRSB *with_events(const IRSB *in, void (*see)(u64)) {
    Walk walk = {deepCopyIRSBExceptStmts(in), see};
    for (Int index = 0; index < in->stmts_used; index++) {
        IRStmt *statement = in->stmts[index];
        if (walk.address) before(&walk, in, statement);
        addStmtToIRSB(walk.out, statement);
        if (statement->tag == Ist_IMark) fetch(&walk, statement);
    }
    /* Returns are taken to be predicted. */
    if (in->next->tag != Iex_Const && (in->jumpkind == Ijk_Boring || in->jumpkind == Ijk_Call)) {
        u64 event = event_of(OTHER, INDIRECT_JUMP, walk.address % (1 << SITE_BITS));
        emit_with(&walk, event, in->next, PAYLOAD_SHIFT + SITE_BITS, NULL);
    }
    return walk.out;
}
