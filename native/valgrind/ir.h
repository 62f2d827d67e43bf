/* Building Valgrind's intermediate code. */
#ifndef PHASEPOINT_IR_H
#define PHASEPOINT_IR_H

#include "pub_tool_basics.h"
#include "pub_tool_machine.h"
#include "pub_tool_tooliface.h"

static inline IRExpr *constant(ULong value) { return IRExpr_Const(IRConst_U64(value)); }

static inline IRExpr *evaluate(IRSB *out, IRType type, IRExpr *expression) {
    IRTemp temporary = newIRTemp(out->tyenv, type);
    addStmtToIRSB(out, IRStmt_WrTmp(temporary, expression));
    return IRExpr_RdTmp(temporary);
}

static inline IRExpr *load(IRSB *out, void *address) {
    return evaluate(out, Ity_I64, IRExpr_Load(Iend_LE, Ity_I64, constant((Addr)address)));
}

static inline void store(IRSB *out, void *address, IRExpr *value) {
    addStmtToIRSB(out, IRStmt_Store(Iend_LE, constant((Addr)address), value));
}

static inline void update(IRSB *out, void *address, IROp operation, IRExpr *amount) {
    store(out, address, evaluate(out, Ity_I64, IRExpr_Binop(operation, load(out, address), amount)));
}

static inline void call(IRSB *out, const HChar *name, void *helper, IRExpr **arguments, IRExpr *guard) {
    IRDirty *dirty = unsafeIRDirty_0_N(0, name, VG_(fnptr_to_fnentry)(helper), arguments);
    if (guard) dirty->guard = guard;
    addStmtToIRSB(out, IRStmt_Dirty(dirty));
}

static inline IRExpr *guest_register(IRSB *out, Int offset) {
    return evaluate(out, Ity_I64, IRExpr_Get(offset, Ity_I64));
}

#endif
