// Arithmetic on f32 and f64. An approximate instruction gets the host's nearest answer, which is
// within the error that PTX allows but need not match a card's bits.
#include <cfenv>
#include <cmath>

#include "isa/lanewise.h"

namespace gpusim {
namespace {

void under_rounding_mode(Warp& warp, const Instr& in, Mask lanes) {
  std::fesetround(in.immediate);
  in.inner(warp, in, lanes);
  std::fesetround(FE_TONEAREST);
}

// Decodes the statement with its rounding, .ftz and .sat.
template <Sweep sweep = dense, class F>
void arithmetic(Builder& b, F f) {
  const Type type = b.take_type();
  const Form form = lift<sweep>(kFloats, type, f);
  const bool flush = b.take("ftz") && type == kF32, saturate = b.take("sat");
  b.take_one({"approx", "full"});
  Instr instr = b.lanewise(form);
  round_as(instr, b.take_one({"rn", "rz", "rm", "rp"}));
  for (int i = 1; flush && i <= form.arity; i++) instr.op[i] = flush_subnormal(b, instr.op[i]);
  if (!flush && !saturate) return void(b.emit(instr));
  const Operand result = std::exchange(instr.op[0], b.temporary());
  Operand value = b.emit(instr).op[0];
  if (flush) value = flush_subnormal(b, value);
  b.emit((saturate ? saturate_form(type) : copy_form()).exec, {result, value});
}

void fused(Builder& b) {
  arithmetic(b, []<class T>(T x, T y, T z) { return std::fma(x, y, z); });
}

// A NaN loses to a number unless .NaN is given, and -0 is less than +0.
template <bool greatest>
void extreme(Builder& b) {
  const auto pick = []<class T>(T x, T y) {
    if (x != x || y != y) return x != x ? y : x;
    return (x == y ? std::signbit(x) : x < y) == greatest ? y : x;
  };
  if (!b.take("NaN")) return arithmetic<sparse>(b, pick);
  arithmetic<sparse>(
      b, []<class T>(T x, T y) { return x != x || y != y ? x + y : decltype(pick){}(x, y); });
}

void test_class(Builder& b) {
  b.expect_args(2);
  // Bits by fpclassify's answer. PTX counts zero as normal.
  constexpr u32 kNan = 1 << FP_NAN, kInfinite = 1 << FP_INFINITE, kSubnormal = 1 << FP_SUBNORMAL;
  constexpr u32 kClasses[] = {~(kNan | kInfinite),           kInfinite, ~kNan, kNan,
                              1 << FP_NORMAL | 1 << FP_ZERO, kSubnormal};
  const int test =
      b.take_one({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  if (test < 0) b.unknown();
  const Type type = b.take_type();
  const Form form = lift<sparse>(
      kFloats, type, []<class T>(T x, u32 classes) { return classes >> std::fpclassify(x) & 1; });
  b.copy(b.result(0), b.compute(form, {b.source(1, type), b.constant(kClasses[test])}));
}

constexpr Opcode kTable[] = {
    {"add", [](Builder& b) { arithmetic(b, []<class T>(T x, T y) { return x + y; }); }},
    {"sub", [](Builder& b) { arithmetic(b, []<class T>(T x, T y) { return x - y; }); }},
    {"mul", [](Builder& b) { arithmetic(b, []<class T>(T x, T y) { return x * y; }); }},
    {"div", [](Builder& b) { arithmetic(b, []<class T>(T x, T y) { return x / y; }); }},
    {"fma", fused},
    {"mad", fused},
    {"min", extreme<false>},
    {"max", extreme<true>},
    {"neg", [](Builder& b) { arithmetic(b, []<class T>(T x) { return -x; }); }},
    {"abs", [](Builder& b) { arithmetic(b, []<class T>(T x) { return std::abs(x); }); }},
    {"rcp", [](Builder& b) { arithmetic<sparse>(b, []<class T>(T x) { return 1 / x; }); }},
    {"sqrt", [](Builder& b) { arithmetic<sparse>(b, []<class T>(T x) { return std::sqrt(x); }); }},
    {"rsqrt",
     [](Builder& b) { arithmetic<sparse>(b, []<class T>(T x) { return 1 / std::sqrt(x); }); }},
    {"sin", [](Builder& b) { arithmetic<sparse>(b, []<class T>(T x) { return std::sin(x); }); }},
    {"cos", [](Builder& b) { arithmetic<sparse>(b, []<class T>(T x) { return std::cos(x); }); }},
    {"tanh", [](Builder& b) { arithmetic<sparse>(b, []<class T>(T x) { return std::tanh(x); }); }},
    {"lg2", [](Builder& b) { arithmetic<sparse>(b, []<class T>(T x) { return std::log2(x); }); }},
    {"ex2", [](Builder& b) { arithmetic<sparse>(b, []<class T>(T x) { return std::exp2(x); }); }},
    {"copysign",
     [](Builder& b) { typed(b, kFloats, []<class T>(T x, T y) { return std::copysign(y, x); }); }},
    {"testp", test_class},
};

}  // namespace

const std::span<const Opcode> kFloatOps = kTable;

void round_as(Instr& instr, int mode) {
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  if (mode <= 0) return;
  instr.inner = std::exchange(instr.exec, under_rounding_mode);
  instr.immediate = kModes[mode];
}

Operand flush_subnormal(Builder& b, Operand single) {
  return b.compute(lift([](u32 x) { return x & 0x7F800000 ? x : x & 0x80000000; }), {single});
}

Form saturate_form(Type type) {
  return lift<sparse>(kFloats, type, []<class T>(T x) { return x > 1 ? 1 : x > 0 ? x : 0; });
}

}  // namespace gpusim
