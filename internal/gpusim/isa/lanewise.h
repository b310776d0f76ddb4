// Lifts a lambda on scalars to an operation on a warp. The lambda's signature gives the operands'
// types, so an instruction's definition reads like its entry in the PTX manual.
#pragma once

#include <type_traits>
#include <utility>

#include "isa/isa.h"
#include "machine/machine.h"

namespace gpusim {

template <class T>
constexpr int kBits = 8 * sizeof(T);

template <class T>
constexpr Type kTypeOf = std::is_same_v<T, bool>       ? kPred
                         : std::is_floating_point_v<T> ? Type{'f', kBits<T>}
                         : std::is_signed_v<T>         ? Type{'s', kBits<T>}
                                                       : Type{'u', kBits<T>};

template <class T>
[[gnu::always_inline]] inline T from_bits(u64 bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(u32(bits));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(bits);
  } else if constexpr (std::is_same_v<T, bool>) {
    return bits & 1;
  } else {
    return T(bits);
  }
}

template <class T>
[[gnu::always_inline]] inline u64 to_bits(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return value == value ? std::bit_cast<u32>(value) : 0x7FFFFFFF;  // the one NaN that f32 yields
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<u64>(value);
  } else {
    return u64(value);
  }
}

// A dense operation runs on all lanes in a loop that vectorises, and then keeps the active ones, so
// it must tolerate junk. A sparse one visits only the active lanes, and suits what costs more.
enum Sweep { dense, sparse };

template <auto Method>
struct Lifted;

template <class F, class R, class... A, R (F::*Method)(A...) const>
struct Lifted<Method> {
  template <Sweep sweep, size_t... I>
  [[gnu::flatten]] static void run(Warp& warp, const Instr& in, Mask lanes) {
    const Row* const input[] = {&warp.row(in.op[1 + I])...};
    Row& result = warp.row(in.op[0]);
    if constexpr (sweep == sparse) {
      for (int i : Bits{lanes}) result[i] = to_bits((F{}.*Method)(from_bits<A>((*input[I])[i])...));
    } else {
      Row scratch;
      Row& out = lanes == kAllLanes ? result : scratch;
#pragma GCC ivdep
      for (int i = 0; i < kLanes; i++) {
        out[i] = to_bits((F{}.*Method)(from_bits<A>((*input[I])[i])...));
      }
      if (lanes != kAllLanes) result.assign(scratch, lanes);
    }
  }

  template <Sweep sweep, size_t... I>
  static constexpr Form form(std::index_sequence<I...>) {
    return {run<sweep, I...>, sizeof...(A), {kTypeOf<A>...}};
  }
  template <Sweep sweep>
  static constexpr Form kForm = form<sweep>(std::index_sequence_for<A...>{});
};

template <Sweep sweep = dense, class F>
Form lift(F) {
  return Lifted<&F::operator()>::template kForm<sweep>;
}

template <class... T>
struct Types {};
constexpr Types<u16, u32, u64, s16, s32, s64> kIntegers;
constexpr Types<u32, u64, s32, s64> kWords;
constexpr Types<u32, u64> kUnsignedWords;
constexpr Types<u32, s32> kInt32;
constexpr Types<float, double> kFloats;

template <class T>
bool is(Type type) {
  return kTypeOf<T> == Type{type.kind == 'b' ? 'u' : type.kind, type.bits};
}

// Lifts `[]<class T>(...)` at the listed type that matches. The form is empty if none does.
template <Sweep sweep = dense, class... T, class F>
Form lift(Types<T...>, Type type, F) {
  Form form;
  ((is<T>(type) && (form = Lifted<&F::template operator()<T>>::template kForm<sweep>, true)) ||
   ...);
  return form;
}

// Decodes a statement that is just its type and its operands.
template <Sweep sweep = dense, class List, class F>
void typed(Builder& b, List list, F f) {
  b.apply(lift<sweep>(list, b.take_type(), f));
}

// Runs `out[lane] = value(lane)` for an instruction that is no function of its operands.
template <class F>
void produce(Warp& warp, const Instr& in, Mask lanes, F value) {
  Row out;
  for (int lane = 0; lane < kLanes; lane++) out[lane] = value(lane);
  warp.row(in.op[0]).assign(out, lanes);
}

}  // namespace gpusim
