#include "operands.h"

#include "libvex_guest_amd64.h"
#include "pub_tool_libcbase.h"

#define AT(field) offsetof(VexGuestAMD64State, guest_##field)

typedef struct {
    Registers sources; /* those that went into it */
    IRTemp base;       /* the temporary from which it differs by a constant */
} Temporary;

typedef struct {
    Operands found;
    Temporary *temporaries;
} Search;

/* ---- Opcodes ---- */

static Bool is_prefix(UChar byte) { /* REX, size, segment, LOCK or REP */
    return (byte & 0xF0) == 0x40 || (byte & 0xFC) == 0x64 || (byte & 0xE7) == 0x26 ||
           byte == 0xF0 || (byte & 0xFE) == 0xF2;
}

static const UChar *opcode_of(const IRStmt *mark) {
    const UChar *byte = (const UChar *)mark->Ist.IMark.addr;
    for (UInt left = mark->Ist.IMark.len; left > 1 && is_prefix(*byte); left--) byte++;
    return byte;
}

Bool is_repeated_string_instruction(const IRStmt *mark) {
    const UChar *opcode = opcode_of(mark);
    Bool repeated = False;
    for (const UChar *byte = (const UChar *)mark->Ist.IMark.addr; byte < opcode; byte++)
        repeated |= (*byte & 0xFE) == 0xF2;
    return repeated && ((*opcode >= 0xA4 && *opcode <= 0xA7) || (*opcode >= 0xAA && *opcode <= 0xAF));
}

/* Valgrind runs BT, BTS, BTR and BTC of two registers by way of the stack. */
static Bool tests_bit_of_register(const IRStmt *mark) {
    const UChar *opcode = opcode_of(mark);
    return mark->Ist.IMark.len >= 3 && opcode[0] == 0x0F && (opcode[1] & 0xE7) == 0xA3 && opcode[2] >= 0xC0;
}

/* ---- Registers ---- */

static Registers register_at(Int offset) {
    static const UChar general[] = {10, 9, 8, 7, STACK_POINTER, 5, 4, 3, 11, 12, 13, 14, 15, 16, 17, 18};
    if (offset >= AT(RAX) && offset < AT(CC_OP)) return bit(general[(offset - AT(RAX)) / 8]);
    if (offset >= AT(CC_OP) && offset < AT(DFLAG)) return bit(FLAGS);
    if (offset >= AT(YMM0) && offset < AT(YMM16)) return bit(FIRST_VECTOR + (offset - AT(YMM0)) / 32);
    return offset >= AT(FTOP) && offset < AT(FPROUND) ? bit(X87) : 0;
}

static Registers sources(const Search *search, const IRExpr *value);

static Registers sources_of_all(const Search *search, IRExpr *const *values) {
    Registers all = 0;
    for (; *values; values++) all |= sources(search, *values);
    return all;
}

#define SOURCES(...) sources_of_all(search, (IRExpr *const[]){__VA_ARGS__, NULL})

static Registers sources(const Search *search, const IRExpr *value) {
    switch (value->tag) {
    case Iex_Get: return register_at(value->Iex.Get.offset);
    case Iex_GetI: return bit(X87);
    case Iex_RdTmp: return search->temporaries[value->Iex.RdTmp.tmp].sources;
    case Iex_Load: return SOURCES(value->Iex.Load.addr);
    case Iex_Unop: return SOURCES(value->Iex.Unop.arg);
    case Iex_Binop: return SOURCES(value->Iex.Binop.arg1, value->Iex.Binop.arg2);
    case Iex_Triop: {
        const IRTriop *of = value->Iex.Triop.details;
        return SOURCES(of->arg1, of->arg2, of->arg3);
    }
    case Iex_Qop: {
        const IRQop *of = value->Iex.Qop.details;
        return SOURCES(of->arg1, of->arg2, of->arg3, of->arg4);
    }
    case Iex_ITE: return SOURCES(value->Iex.ITE.cond, value->Iex.ITE.iftrue, value->Iex.ITE.iffalse);
    case Iex_CCall: return sources_of_all(search, value->Iex.CCall.args);
    default: return 0;
    }
}

/* ---- Memory ---- */

static IRTemp base_of(const Search *search, const IRExpr *address) {
    if (address->tag == Iex_Binop && address->Iex.Binop.op == Iop_Add64 &&
        address->Iex.Binop.arg2->tag == Iex_Const)
        address = address->Iex.Binop.arg1;
    return address->tag == Iex_RdTmp ? search->temporaries[address->Iex.RdTmp.tmp].base : IRTemp_INVALID;
}

/* Valgrind takes some operands in pieces, of which the first stands for all. */
static void add_access(Search *search, Accesses *list, Access access) {
    search->found.read |= SOURCES(access.address, access.guard);
    for (Int index = 0; index < list->count; index++)
        if (base_of(search, list->each[index].address) == base_of(search, access.address)) return;
    if (list->count < (list == &search->found.loads ? MOST_LOADS : MOST_STORES))
        list->each[list->count++] = access;
}

/* ---- Statements ---- */

static void see_helper(Search *search, const IRDirty *helper, Int index) {
    Operands *found = &search->found;
    found->read |= sources_of_all(search, helper->args);
    for (Int part = 0; part < helper->nFxState; part++) {
        Registers used = register_at(helper->fxState[part].offset);
        if (helper->fxState[part].fx != Ifx_Write) found->read |= used;
        if (helper->fxState[part].fx != Ifx_Read) found->written |= used;
    }
    Access access = {index, helper->mAddr, helper->guard};
    if (helper->mFx == Ifx_Read || helper->mFx == Ifx_Modify) add_access(search, &found->loads, access);
    if (helper->mFx == Ifx_Write || helper->mFx == Ifx_Modify) add_access(search, &found->stores, access);
}

static void see_data(Search *search, const IRStmt *statement, Int index) {
    Operands *found = &search->found;
    switch (statement->tag) {
    case Ist_WrTmp: {
        IRExpr *value = statement->Ist.WrTmp.data;
        Temporary *result = &search->temporaries[statement->Ist.WrTmp.tmp];
        result->sources = sources(search, value);
        if (base_of(search, value) != IRTemp_INVALID) result->base = base_of(search, value);
        if (value->tag == Iex_Load) add_access(search, &found->loads, (Access){index, value->Iex.Load.addr});
        break;
    }
    case Ist_Put:
        found->written |= register_at(statement->Ist.Put.offset);
        /* Valgrind saves there the flags that an INC leaves alone, for which no processor waits. */
        if (statement->Ist.Put.offset != AT(CC_NDEP)) found->read |= SOURCES(statement->Ist.Put.data);
        break;
    case Ist_PutI:
        found->written |= bit(X87);
        found->read |= SOURCES(statement->Ist.PutI.details->data);
        break;
    case Ist_Store:
        found->read |= SOURCES(statement->Ist.Store.data);
        add_access(search, &found->stores, (Access){index, statement->Ist.Store.addr});
        break;
    case Ist_StoreG: {
        const IRStoreG *store = statement->Ist.StoreG.details;
        found->read |= SOURCES(store->data);
        add_access(search, &found->stores, (Access){index, store->addr, store->guard});
        break;
    }
    case Ist_LoadG: {
        const IRLoadG *load = statement->Ist.LoadG.details;
        found->read |= SOURCES(load->alt);
        add_access(search, &found->loads, (Access){index, load->addr, load->guard});
        break;
    }
    case Ist_CAS: {
        const IRCAS *swap = statement->Ist.CAS.details;
        found->read |= SOURCES(swap->expdLo, swap->dataLo);
        add_access(search, &found->loads, (Access){index, swap->addr});
        add_access(search, &found->stores, (Access){index, swap->addr});
        break;
    }
    case Ist_Dirty: see_helper(search, statement->Ist.Dirty.details, index); break;
    default: break;
    }
}

/* An exit after an access to memory ends a REP, or tries an atomic instruction again. */
static void see_exit(Search *search, const IRStmt *mark, const IRStmt *exit, Int index) {
    Operands *found = &search->found;
    if (exit->Ist.Exit.jk != Ijk_Boring || found->loads.count || found->stores.count) return;
    found->read |= SOURCES(exit->Ist.Exit.guard);
    if (is_repeated_string_instruction(mark)) {
        found->nothing_to_repeat = index;
        return;
    }
    found->flow = CONDITIONAL;
    found->decision = index;
    found->inverted = exit->Ist.Exit.dst->Ico.U64 == mark->Ist.IMark.addr + mark->Ist.IMark.len;
}

static void see_end(Search *search, const IRSB *in, const IRStmt *mark) {
    Operands *found = &search->found;
    UChar opcode = *opcode_of(mark);
    found->read |= SOURCES(in->next);
    found->indirect = in->next->tag != Iex_Const;
    if (in->jumpkind == Ijk_Call)
        found->flow = CALL;
    else if (in->jumpkind == Ijk_Ret)
        found->flow = RETURN;
    else if (in->jumpkind == Ijk_Boring && (found->indirect || opcode == 0xE9 || opcode == 0xEB))
        found->flow = JUMP;
}

Operands find_operands(const IRSB *in) {
    Search search = {{.decision = -1, .nothing_to_repeat = -1}};
    search.temporaries = LibVEX_Alloc((in->tyenv->types_used + 1) * sizeof(Temporary));
    for (IRTemp each = 0; each < in->tyenv->types_used; each++) search.temporaries[each] = (Temporary){0, each};
    const IRStmt *mark = NULL;
    for (Int index = 0; index < in->stmts_used; index++) {
        const IRStmt *statement = in->stmts[index];
        if (statement->tag == Ist_IMark)
            mark = statement;
        else if (mark && statement->tag == Ist_Exit)
            see_exit(&search, mark, statement, index);
        else if (mark)
            see_data(&search, statement, index);
    }
    if (mark) see_end(&search, in, mark);
    if (mark && tests_bit_of_register(mark)) {
        search.found.loads.count = search.found.stores.count = 0;
        search.found.read &= ~bit(STACK_POINTER);
        search.found.written &= ~bit(STACK_POINTER);
    }
    return search.found;
}
