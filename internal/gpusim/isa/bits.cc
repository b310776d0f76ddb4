// Logic, shifts and bit fields.
#include <algorithm>

#include "isa/lanewise.h"

namespace gpusim {
namespace {

constexpr u64 low_bits(u32 count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }

// Whether an operation on bits is on predicates.
bool on_predicates(Builder& b) {
  const Type type = b.take_type();
  if (type != kPred && (type.kind != 'b' || type.bits < 16 || type.bits > 64)) b.unknown();
  return type == kPred;
}

template <int operation>
void logic(Builder& b) {
  Form form = logic_form(operation);
  if (on_predicates(b)) form.inputs[0] = form.inputs[1] = kPred;
  b.apply(form);
}

void invert(Builder& b) {
  b.expect_args(2);
  const bool predicate = on_predicates(b);
  b.emit(xor_form().exec,
         {b.result(0), b.source(1, predicate ? kPred : kU64), b.constant(predicate ? 1 : ~u64{0})});
}

void shift_left(Builder& b) {
  if (on_predicates(b)) b.unknown();
  b.apply(lift([](u64 x, u32 count) { return u64{count} < 64 ? x << u64{count} : 0; }));
}

void shift_right(Builder& b) {
  typed(b, kIntegers, []<class T>(T x, u32 count) -> u64 {
    const u64 n = count;
    if constexpr (std::is_signed_v<T>) return s64{x} >> (n < 63 ? n : 63);
    return n < 64 ? u64(x) >> n : 0;
  });
}

// Takes .clamp or .wrap and returns the operand limited to 32 accordingly.
Operand bit_count(Builder& b, size_t i) {
  const int mode = b.take_one({"clamp", "wrap"});
  if (mode < 0) b.unknown();
  return b.compute(
      mode ? lift([](u32 n) { return n % 32; }) : lift([](u32 n) { return std::min(n, 32u); }),
      {b.source(i, kU32)});
}

void funnel_shift(Builder& b) {
  b.expect_args(4);
  const int right = b.take_one({"l", "r"});
  if (right < 0 || !b.take("b32")) b.unknown();
  const Form form =
      right ? lift([](u32 low, u64 high, u64 n) { return (high << 32 | low) >> (n & 63); })
            : lift([](u32 low, u64 high, u64 n) { return (high << 32 | low) << (n & 63) >> 32; });
  b.emit(form.exec, {b.result(0), b.source(1, kU32), b.source(2, kU32), bit_count(b, 3)});
}

void extend_field(Builder& b) {
  b.expect_args(3);
  const Form form = lift<sparse>(kInt32, b.take_type(), []<class T>(T x, u32 n) {
    return n ? T(u32(x) << (32 - n)) >> (32 - n) : 0;
  });
  b.copy(b.result(0), b.compute(form, {b.source(1, kU32), bit_count(b, 2)}));
}

void bit_mask(Builder& b) {
  const int mode = b.take_one({"clamp", "wrap"});
  if (mode < 0 || !b.take("b32")) b.unknown();
  b.apply(mode ? lift<sparse>([](u32 at, u32 n) { return low_bits(n % 32) << at % 32; })
               : lift<sparse>([](u32 at, u32 n) { return at < 32 ? low_bits(n) << at : 0; }));
}

void extract(Builder& b) {
  typed<sparse>(b, kWords, []<class T>(T x, u8 at, u8 length) -> u64 {
    if (length == 0) return 0;
    const u64 kept = low_bits(std::clamp<int>(kBits<T> - at, 0, length));
    const bool negative = std::is_signed_v<T> && (x >> std::min(at + length - 1, kBits<T> - 1) & 1);
    return (u64(x) >> at % 64 & kept) | (negative ? ~kept : 0);
  });
}

void insert(Builder& b) {
  typed<sparse>(b, kUnsignedWords, []<class T>(T field, T into, u8 at, u8 length) -> u64 {
    if (at >= kBits<T>) return into;
    const u64 mask = low_bits(length) << at;
    return (into & ~mask) | (u64{field} << at & mask);
  });
}

void find_top_bit(Builder& b) {
  b.expect_args(2);
  const Type type = b.take_type();
  const Form form = lift<sparse>(kWords, type, []<class T>(T x, bool as_shift) -> u32 {
    const int top = std::bit_width(u64(std::cmp_less(x, 0) ? T(~x) : x)) - 1;
    return as_shift && top >= 0 ? kBits<T> - 1 - top : top;
  });
  b.copy(b.result(0), b.compute(form, {b.source(1, type), b.constant(b.take("shiftamt"))}));
}

void find_nth_bit(Builder& b) {
  typed<sparse>(b, Types<u32>{}, []<class T>(T mask, u32 base, s32 offset) -> u32 {
    if (offset == 0) return base < 32 && (mask >> base & 1) ? base : ~0u;
    s64 left = std::abs(s64{offset});
    for (u32 at = base; at < 32; at += offset > 0 ? 1 : -1) {
      if ((mask >> at & 1) && --left == 0) return at;
    }
    return ~0u;
  });
}

void reverse(Builder& b) {
  typed<sparse>(b, kUnsignedWords, []<class T>(T x) {
    u64 v = __builtin_bswap64(x);
    v = (v & 0x0F0F0F0F0F0F0F0F) << 4 | (v >> 4 & 0x0F0F0F0F0F0F0F0F);
    v = (v & 0x3333333333333333) << 2 | (v >> 2 & 0x3333333333333333);
    v = (v & 0x5555555555555555) << 1 | (v >> 1 & 0x5555555555555555);
    return v >> (64 - kBits<T>);
  });
}

void permute(Builder& b) {
  b.expect_args(4);
  if (!b.take("b32")) b.unknown();
  Operand selector = b.source(3, kU32);
  // Each named mode is four ordinary selectors, of which the operand's low two bits pick one.
  constexpr u64 kModes[] = {0x6543'5432'4321'3210, 0x0123'7012'6701'5670, 0x3333'2222'1111'0000,
                            0x3333'3222'3211'3210, 0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  if (const int mode = b.take_one({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"}); mode >= 0) {
    selector = b.compute(lift<sparse>([](u64 table, u32 pick) { return table >> pick % 4 * 16; }),
                         {b.constant(kModes[mode]), selector});
  }
  const Form form = lift([](u32 low, u64 high, u64 picks) {
    const u64 bytes = high << 32 | low;
    u64 out = 0;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
      const u64 pick = picks >> 4 * i, byte = bytes >> (pick & 7) * 8 & 0xFF;
      out |= (pick & 8 ? -(byte >> 7) & 0xFF : byte) << 8 * i;
    }
    return out;
  });
  b.emit(form.exec, {b.result(0), b.source(1, kU32), b.source(2, kU32), selector});
}

void truth_table(Builder& b) {
  typed<sparse>(b, Types<u32>{}, []<class T>(T x, T y, T z, u8 table) {
    T out = 0;
    for (int row : Bits{table}) out |= (row & 4 ? x : ~x) & (row & 2 ? y : ~y) & (row & 1 ? z : ~z);
    return out;
  });
}

constexpr Opcode kTable[] = {
    {"and", logic<0>},
    {"or", logic<1>},
    {"xor", logic<2>},
    {"not", invert},
    {"cnot", [](Builder& b) { typed<sparse>(b, kIntegers, []<class T>(T x) { return x == 0; }); }},
    {"lop3", truth_table},
    {"shl", shift_left},
    {"shr", shift_right},
    {"shf", funnel_shift},
    {"szext", extend_field},
    {"bmsk", bit_mask},
    {"bfe", extract},
    {"bfi", insert},
    {"bfind", find_top_bit},
    {"fns", find_nth_bit},
    {"brev", reverse},
    {"prmt", permute},
    {"popc",
     [](Builder& b) {
       typed<sparse>(b, kUnsignedWords, []<class T>(T x) { return std::popcount(x); });
     }},
    {"clz",
     [](Builder& b) {
       typed<sparse>(b, kUnsignedWords, []<class T>(T x) { return std::countl_zero(x); });
     }},
};

}  // namespace

const std::span<const Opcode> kBitOps = kTable;

Form xor_form() {
  return lift([](u64 x, u64 y) { return x ^ y; });
}

Form logic_form(int operation) {
  return operation == 0   ? lift([](u64 x, u64 y) { return x & y; })
         : operation == 1 ? lift([](u64 x, u64 y) { return x | y; })
                          : xor_form();
}

}  // namespace gpusim
