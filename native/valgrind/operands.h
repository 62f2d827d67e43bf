/* The registers, memory and control flow of one x86 instruction, from its intermediate code. */
#ifndef PHASEPOINT_OPERANDS_H
#define PHASEPOINT_OPERANDS_H

#include "pub_tool_basics.h"
#include "pub_tool_tooliface.h"

/* Pin's numbers, as far as INSTRUCTION_POINTER. A part of a register counts as the whole of it. */
enum { STACK_POINTER = 6, DATA_SEGMENT = 21, FLAGS = 25, INSTRUCTION_POINTER, FIRST_VECTOR = 32, X87 = 48 };
enum { MOST_STORES = 2, MOST_LOADS = 4 };

typedef ULong Registers; /* a bit for each */

static inline Registers bit(Int number) { return 1ULL << number; }

typedef struct {
    Int statement;
    IRExpr *address, *guard; /* no guard if it always happens */
} Access;

typedef struct {
    Int count;
    Access each[MOST_LOADS];
} Accesses;

typedef struct {
    Registers read, written;
    Accesses loads, stores;
    enum { GOES_ON, CONDITIONAL, JUMP, CALL, RETURN } flow;
    Bool indirect, inverted; /* inverted: the exit is taken when the branch is not */
    /* The exits of a conditional branch, and of a REP whose count is 0. Otherwise -1. */
    Int decision, nothing_to_repeat;
} Operands;

/* `in` holds one instruction. */
Operands find_operands(const IRSB *in);

Bool is_repeated_string_instruction(const IRStmt *mark);

#endif
