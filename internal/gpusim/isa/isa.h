// The instruction set. Each file holds one family's meaning and decoding, and ends with its table
// of opcodes; a new instruction is one entry there.
#pragma once

#include <span>

#include "ptx/builder.h"

namespace gpusim {

struct Opcode {
  std::string_view name;
  void (*decode)(Builder&);
};

extern const std::span<const Opcode> kIntegerOps, kBitOps, kFloatOps, kMoveOps, kMemoryOps,
    kWarpOps, kControlOps;

// Pieces that several families use.
Form copy_form();
Form add_form();
Form xor_form();
Form logic_form(int operation);  // and, or, xor
Form extend_form(Type type);     // an integer, to 64 bits
Operand special_register(Builder& b, std::string_view name);
void load_slot(Builder& b, Operand to, Slot slot);
void store_slot(Builder& b, Operand from, Slot slot);

// Floating-point modifiers.
Operand flush_subnormal(Builder& b, Operand single);
Form saturate_form(Type type);
void round_as(Instr& instr, int mode);  // an index into rn, rz, rm, rp, or -1

}  // namespace gpusim
