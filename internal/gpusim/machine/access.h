// Loads, stores and atomics, with every check on them. In each, op[0] is the address.
#pragma once

#include "ptx/program.h"

namespace gpusim {

Exec load_exec(u32 size, bool is_signed);  // into op[1...]
Exec store_exec(u32 size);                 // from op[1...]
Exec atomic_exec(u32 size);                // op[1] = old; memory = combine(old, op[2], op[3])

// One thread's checked read of up to eight bytes at a generic address.
u64 peek(Warp& warp, const Instr& at, int lane, u64 address, u32 size);

}  // namespace gpusim
