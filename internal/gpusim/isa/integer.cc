// Integer arithmetic.
#include <algorithm>

#include "isa/lanewise.h"

namespace gpusim {
namespace {

template <class T>
using Wide = std::conditional_t<sizeof(T) == 8, std::conditional_t<std::is_signed_v<T>, s128, u128>,
                                std::conditional_t<std::is_signed_v<T>, s64, u64>>;

s32 saturate(s64 value) { return std::clamp<s64>(value, INT32_MIN, INT32_MAX); }

Type integer_type(Builder& b) {
  const Type type = b.take_type();
  if ((type.kind != 'u' && type.kind != 's') || type.bits < 16) b.unknown();
  return type;
}

// op[3] is the flag to read and op[4] the one to write. A subtraction is a + ~b + carry, so its
// flag is set when there is no borrow. The manual calls the flag a borrow, but the difference shows
// only in a chain that mixes the two, and NVRTC's own 128-bit division depends on this reading.
template <class T, bool subtract>
void with_carry(Warp& warp, const Instr& in, Mask lanes) {
  const Row &a = warp.row(in.op[1]), &b = warp.row(in.op[2]), &flag = warp.row(in.op[3]);
  Row sum, carry;
  for (int i = 0; i < kLanes; i++) {
    const T x = a[i], y = subtract ? ~b[i] : b[i], c = flag[i] & 1;
    const T partial = x + y, whole = partial + c;
    sum[i] = whole;
    carry[i] = (partial < x) | (whole < partial);
  }
  warp.row(in.op[0]).assign(sum, lanes);
  if (in.op[4]) warp.row(in.op[4]).assign(carry, lanes);
}

// Emits the extended-precision form of an addition if the statement is one.
template <bool subtract>
bool carry_chain(Builder& b, Type type, Operand x, Operand y) {
  const bool reads = b.opcode().ends_with('c'), writes = b.take("cc");
  if (!reads && !writes) return false;
  if (type.bits < 32) b.unknown();
  b.emit(type.bits == 32 ? with_carry<u32, subtract> : with_carry<u64, subtract>,
         {b.result(0), x, y, reads ? b.carry() : b.constant(subtract),
          writes ? b.carry() : Operand()});
  return true;
}

Form saturating_add() {
  return lift([](s32 x, s32 y) { return saturate(s64{x} + y); });
}

template <bool subtract>
void add(Builder& b) {
  b.expect_args(3);
  const Type type = integer_type(b);
  const Operand x = b.source(1, type), y = b.source(2, type);
  if (carry_chain<subtract>(b, type, x, y)) return;
  Form form = subtract ? lift([](u64 x, u64 y) { return x - y; }) : add_form();
  if (is<s32>(type) && b.take("sat")) {
    form = subtract ? lift([](s32 x, s32 y) { return saturate(s64{x} - y); }) : saturating_add();
  }
  b.emit(form.exec, {b.result(0), x, y});
}

Form product(Builder& b, Type type) {
  if (b.opcode().ends_with("24")) {
    const auto full = []<class T>(T x, T y) {
      return Wide<T>(T(u32(x) << 8) >> 8) * (T(u32(y) << 8) >> 8);
    };
    if (b.take("lo")) return lift<sparse>(kInt32, type, full);
    if (!b.take("hi")) b.unknown();
    return lift<sparse>(kInt32, type,
                        []<class T>(T x, T y) { return decltype(full){}(x, y) >> 16; });
  }
  switch (b.take_one({"lo", "hi", "wide"})) {
    case 0:
      return type.bits == 64 ? lift([](u64 x, u64 y) { return x * y; })
                             : lift([](u32 x, u32 y) { return u64{x} * y; });
    case 1:
      return lift(kIntegers, type, []<class T>(T x, T y) { return T(Wide<T>{x} * y >> kBits<T>); });
    case 2:
      return lift(Types<u16, s16, u32, s32>{}, type,
                  []<class T>(T x, T y) { return Wide<T>{x} * y; });
  }
  b.unknown();
}

void multiply(Builder& b) { b.apply(product(b, integer_type(b))); }

void multiply_add(Builder& b) {
  b.expect_args(4);
  const Type type = integer_type(b);
  const Operand x = b.compute(product(b, type), {b.source(1, type), b.source(2, type)});
  const Operand y = b.source(3, type);
  if (carry_chain<false>(b, type, x, y)) return;
  b.emit((is<s32>(type) && b.take("sat") ? saturating_add() : add_form()).exec,
         {b.result(0), x, y});
}

// PTX leaves division by zero unspecified; poison makes any reliance on it show.
template <bool remainder>
void divide(Builder& b) {
  typed<sparse>(b, kIntegers, []<class T>(T x, T y) -> u64 {
    if (y == 0) return kPoisonWord;
    if (std::is_signed_v<T> && y == T(-1)) return remainder ? 0 : -u64(x);
    return remainder ? x % y : x / y;
  });
}

// dp4a and dp2a: the dot product of a's bytes or halves with b's bytes, plus c.
void dot_product(Builder& b) {
  b.expect_args(4);
  const bool a_signed = integer_type(b).kind == 's', b_signed = integer_type(b).kind == 's';
  const u32 terms = b.opcode() == "dp4a" ? 4 : 2;
  const int half = terms == 4 ? 0 : b.take_one({"lo", "hi"});
  if (half < 0) b.unknown();
  const Form form = lift<sparse>([](u32 x, u32 y, u32 sum, u32 how) {
    const auto field = [](u32 word, u32 at, u32 bits, bool is_signed) {
      word <<= 32 - at - bits;
      return is_signed ? u32(s32(word) >> (32 - bits)) : word >> (32 - bits);
    };
    const u32 count = how >> 3, bits = 32 / count, skip = how & 4 ? 16 : 0;
    for (u32 i = 0; i < count; i++) {
      sum += field(x, i * bits, bits, how & 1) * field(y, skip + i * 8, 8, how & 2);
    }
    return sum;
  });
  b.emit(form.exec, {b.result(0), b.source(1, kU32), b.source(2, kU32), b.source(3, kU32),
                     b.constant(terms << 3 | half << 2 | b_signed << 1 | a_signed)});
}

constexpr Types<s16, s32, s64> kSigned;

constexpr Opcode kTable[] = {
    {"add", add<false>},
    {"addc", add<false>},
    {"sub", add<true>},
    {"subc", add<true>},
    {"mul", multiply},
    {"mul24", multiply},
    {"mad", multiply_add},
    {"madc", multiply_add},
    {"mad24", multiply_add},
    {"div", divide<false>},
    {"rem", divide<true>},
    {"dp4a", dot_product},
    {"dp2a", dot_product},
    {"neg", [](Builder& b) { typed(b, kSigned, []<class T>(T x) { return -u64(x); }); }},
    {"abs",
     [](Builder& b) { typed(b, kSigned, []<class T>(T x) { return x < 0 ? -u64(x) : x; }); }},
    {"min",
     [](Builder& b) { typed(b, kIntegers, []<class T>(T x, T y) { return x < y ? x : y; }); }},
    {"max",
     [](Builder& b) { typed(b, kIntegers, []<class T>(T x, T y) { return x < y ? y : x; }); }},
    {"sad",
     [](Builder& b) {
       typed<sparse>(b, kIntegers, []<class T>(T x, T y, u64 sum) {
         return sum + (x < y ? u64(y) - x : u64(x) - y);
       });
     }},
};

}  // namespace

const std::span<const Opcode> kIntegerOps = kTable;

Form add_form() {
  return lift([](u64 x, u64 y) { return x + y; });
}

}  // namespace gpusim
