// Moving, comparing, selecting and converting.
#include <algorithm>
#include <cmath>

#include "isa/lanewise.h"

namespace gpusim {
namespace {

void pack(Builder& b, Type type) {
  const std::vector<Arg>& parts = b.arg(1).items;
  const u32 bits = type.bits / parts.size(), per_word = std::min<u32>(parts.size(), 64 / bits);
  const Form append = lift(
      [](u64 high, u64 part, u64 n) { return high << n % 64 | (part & ~(~u64{0} << n % 64)); });
  for (u32 half = 0; half * per_word < parts.size(); half++) {
    const Arg* word = &parts[half * per_word];
    Operand value = b.source(word[per_word - 1], kU64);
    for (u32 i = per_word - 1; i-- > 0;) {
      value = b.compute(append, {value, b.source(word[i], kU64), b.constant(bits)});
    }
    b.copy(b.result(b.arg(0).text, half), value);
  }
}

void unpack(Builder& b, Type type) {
  const std::vector<Arg>& parts = b.arg(0).items;
  const u32 bits = type.bits / parts.size();
  const Form shift = lift([](u64 x, u64 n) { return x >> n % 64; });
  for (u32 i = 0, at = 0; i < parts.size(); i++, at += bits) {
    b.emit(shift.exec,
           {b.result(parts[i].text), b.source(b.arg(1), type, at / 64), b.constant(at % 64)});
  }
}

void move(Builder& b) {
  b.expect_args(2);
  const Type type = b.take_type();
  const size_t parts = b.arg(0).items.size() + b.arg(1).items.size();
  if (parts && (type.kind != 'b' || (parts != 2 && parts != 4) || type.bits < 8 * parts))
    b.unknown();
  if (!b.arg(0).items.empty()) return unpack(b, type);
  if (!b.arg(1).items.empty()) return pack(b, type);
  b.copy(b.result(0), b.source(1, type));
  if (type.bits == 128) b.copy(b.result(b.arg(0).text, 1), b.source(b.arg(1), type, 1));
}

constexpr Types<u16, u32, u64, s16, s32, s64, float, double> kNumbers;

// Takes a comparison and returns a step that makes it, with its result still to be set.
Instr comparison(Builder& b, Type type) {
  Operand x = b.source(1, type), y = b.source(2, type);
  if (b.take("ftz")) x = flush_subnormal(b, x), y = flush_subnormal(b, y);
  enum { eq, ne, lt, le, gt, ge, num };
  int test = b.take_one({"eq", "ne", "lt", "le", "gt", "ge", "num"});
  bool inverted = false;
  if (test < 0 && type.kind == 'f') {  // each unordered test is the opposite of an ordered one
    test = b.take_one({"neu", "equ", "geu", "gtu", "leu", "ltu", "nan"});
    inverted = true;
  } else if (test < 0) {
    test = b.take_one({"lo", "ls", "hi", "hs"});
    if (test >= 0) test += lt, type.kind = 'u';
  }
  if (test == gt || test == ge) std::swap(x, y), test -= 2;
  if (test == ne && type.kind != 'f') test = eq, inverted = true;
  Form form;
  switch (test) {
    case eq:
      form = lift(kNumbers, type, []<class T>(T x, T y, u64 flip) { return (x == y) ^ flip; });
      break;
    case lt:
      form = lift(kNumbers, type, []<class T>(T x, T y, u64 flip) { return (x < y) ^ flip; });
      break;
    case le:
      form = lift(kNumbers, type, []<class T>(T x, T y, u64 flip) { return (x <= y) ^ flip; });
      break;
    case ne:
      form = lift(kFloats, type,
                  []<class T>(T x, T y, u64 flip) { return ((x < y) | (x > y)) ^ flip; });
      break;
    case num:
      form = lift(kFloats, type,
                  []<class T>(T x, T y, u64 flip) { return ((x == x) & (y == y)) ^ flip; });
  }
  if (!form.exec) b.unknown();
  Instr instr;
  instr.exec = form.exec;
  instr.op[0] = b.temporary(), instr.op[1] = x, instr.op[2] = y, instr.op[3] = b.constant(inverted);
  return instr;
}

// Takes the .and, .or or .xor that joins a comparison with the fourth operand.
int take_join(Builder& b) {
  const int join = b.take_one({"and", "or", "xor"});
  b.expect_args(join < 0 ? 3 : 4);
  return join;
}

Operand joined(Builder& b, int join, Operand truth) {
  return join < 0 ? truth : b.compute(logic_form(join), {truth, b.source(3, kPred)});
}

void set_predicate(Builder& b) {
  const int join = take_join(b);
  Instr compare = comparison(b, b.take_type());
  if (join < 0 && b.arg(0).second.empty()) {
    compare.op[0] = b.result(0);
    return void(b.emit(compare));
  }
  b.pin_guard();
  const Operand truth = b.emit(compare).op[0];
  const Operand p = joined(b, join, truth);
  const Operand q = joined(b, join, b.compute(xor_form(), {truth, b.constant(1)}));
  b.copy(b.result(0), p);
  b.copy(b.result(b.arg(0).second), q);
}

Form select_form() {
  return lift([](u64 x, u64 y, u64 p) { return p & 1 ? x : y; });
}

void set_value(Builder& b) {
  const int join = take_join(b);
  const u64 yes = b.take_type() == kF32 ? std::bit_cast<u32>(1.0f) : ~u64{0};
  const Operand truth = joined(b, join, b.emit(comparison(b, b.take_type())).op[0]);
  b.emit(select_form().exec, {b.result(0), b.constant(yes), b.constant(0), truth});
}

void select(Builder& b) {
  b.expect_args(4);
  const Type type = b.take_type();
  Operand truth;
  if (b.opcode() == "selp") {
    truth = b.source(3, kPred);
  } else {
    const Type tested = b.take_type();
    const Operand c = b.source(3, tested);
    truth = b.compute(lift(Types<s32, float>{}, tested, []<class T>(T x) { return x >= 0; }),
                      {b.take("ftz") ? flush_subnormal(b, c) : c});
  }
  b.emit(select_form().exec, {b.result(0), b.source(1, type), b.source(2, type), truth});
}

// A conversion widens its input exactly, to 64 bits, and then narrows it, so it rounds only once.
class Conversion {
 public:
  explicit Conversion(Builder& b)
      : b_(b), to_(b.take_type()), from_(b.take_type()), value_(b.source(1, from_)) {
    b.expect_args(2);
    const bool flush = b.take("ftz"), saturate = b.take("sat");
    if (flush && from_ == kF32) value_ = flush_subnormal(b, value_);
    widen();
    if (to_.kind == 'f') {
      if (saturate && from_.kind == 'f') step(saturate_form(kF64));
      to_float();
      if (flush && to_ == kF32) value_ = flush_subnormal(b, value_);
      if (saturate && from_.kind != 'f') step(saturate_form(to_));
    } else {
      to_integer(saturate);
    }
    if (stepped_) {
      b.function.code.back().op[0] = b.result(0);
    } else {
      b.copy(b.result(0), value_);
    }
  }

 private:
  void step(Form form, u64 x = 0, u64 y = 0) {
    value_ = b_.compute(form, {value_, b_.constant(x), b_.constant(y)});
    stepped_ = true;
  }

  void widen() {
    if (from_.kind != 'f') return from_.bits == 64 ? void() : step(extend_form(from_));
    if (from_.bits == 32) step(lift([](float x) { return double{x}; }));
    if (from_.bits == 16) {
      step(lift<sparse>([](u16 x) { return double(std::bit_cast<_Float16>(x)); }));
    }
    const int mode = b_.take_one({"rni", "rzi", "rmi", "rpi"});
    if (mode < 0 && to_.kind != 'f') b_.unknown();
    if (mode == 0) step(lift([](double x) { return std::nearbyint(x); }));
    if (mode == 1) step(lift([](double x) { return std::trunc(x); }));
    if (mode == 2) step(lift([](double x) { return std::floor(x); }));
    if (mode == 3) step(lift([](double x) { return std::ceil(x); }));
  }

  void to_float() {
    constexpr Types<u64, s64, double> kWidened;
    const Type wide{from_.kind, 64};
    step(to_.bits == 64   ? lift(kWidened, wide, []<class T>(T x) { return double(x); })
         : to_.bits == 32 ? lift(kWidened, wide, []<class T>(T x) { return float(x); })
                          : lift<sparse>(kWidened, wide, []<class T>(T x) {
                              return x == x ? std::bit_cast<u16>(_Float16(x)) : 0x7FFF;
                            }));
    round_as(b_.function.code.back(), b_.take_one({"rn", "rz", "rm", "rp"}));
  }

  void to_integer(bool saturate) {
    const u64 top = u64{1} << (to_.bits - 1);
    const u64 least = to_.kind == 's' ? -top : 0, most = to_.kind == 's' ? top - 1 : 2 * top - 1;
    if (from_.kind == 'f') {
      // A NaN becomes the top bit alone if either side has 64 bits, and otherwise zero.
      const u64 nan = from_.bits == 64 || to_.bits == 64 ? top : 0;
      step(lift<sparse>([](double x, s64 least, u64 most, u64 nan) -> u64 {
             if (x != x) return nan;
             return x <= least ? least : x >= most ? most : x < 0 ? s64(x) : u64(x);
           }),
           least, most);
      b_.function.code.back().op[4] = b_.constant(nan);
    } else if (saturate) {
      step(lift<sparse>(Types<u64, s64>{}, {from_.kind, 64},
                        []<class T>(T x, s64 least, u64 most) {
                          return u64(std::clamp<s128>(x, least, most));
                        }),
           least, most);
    }
    const Symbol* home = b_.find(b_.arg(0).text);
    if (home && home->type.bits > to_.bits) step(extend_form(to_));
  }

  Builder& b_;
  const Type to_, from_;
  Operand value_;
  bool stepped_ = false;
};

constexpr Opcode kTable[] = {
    {"mov", move},    {"setp", set_predicate}, {"set", set_value},
    {"selp", select}, {"slct", select},        {"cvt", [](Builder& b) { Conversion{b}; }},
};

}  // namespace

const std::span<const Opcode> kMoveOps = kTable;

Form copy_form() {
  return lift([](u64 x) { return x; });
}

Form extend_form(Type type) {
  return lift(Types<u8, u16, u32, s8, s16, s32>{}, type, []<class T>(T x) { return x; });
}

}  // namespace gpusim
