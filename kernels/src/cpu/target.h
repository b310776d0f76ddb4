// The primitives of the cpu target. One thread runs a kernel, on state that is its own, so the
// operations that are atomic on a GPU are plain here.

// Copying the parameters tells the compiler that no store can change them.
#define DS_KERNEL(name)                                        \
  DS_FN void name##_body(const Args& args, const Frame&);      \
  extern "C" void name(const Args* args, const Frame* frame) { \
    const Args own_args = *args;                               \
    const Frame own_frame = *frame;                            \
    name##_body(own_args, own_frame);                          \
  }                                                            \
  DS_FN void name##_body([[maybe_unused]] const Args& args, const Frame& frame)

constexpr bool kConcurrent = false;

DS_FN u64 thread_index() { return 0; }
DS_FN u64 thread_count() { return 1; }

// Reads memory that no kernel writes.
template <class T>
DS_FN T load(const T* from) {
  return *from;
}

// GCC takes a function that only prefetches for one without effects, and drops the calls to it.
// The empty statement is an effect.
DS_FN void prefetch(const void* at) {
  __builtin_prefetch(at);
  asm volatile("");
}

DS_FN void copy_bytes(u8* to, const u8* from, u64 size) {
  if (size > 0) __builtin_memcpy(to, from, size);
}

DS_FN u64 fetch_add(u64* to, u64 n) { return (*to += n) - n; }
DS_FN void fetch_or(u64* to, u64 bits) { *to |= bits; }
DS_FN void fetch_max(u64* to, u64 n) { *to = greater(*to, n); }

DS_FN u64 bits_of(f64 x) { return __builtin_bit_cast(u64, x); }
DS_FN u32 bits_of(f32 x) { return __builtin_bit_cast(u32, x); }
DS_FN f64 float_of(u64 bits) { return __builtin_bit_cast(f64, bits); }
DS_FN int leading_zeros(u64 nonzero) { return __builtin_clzll(nonzero); }
DS_FN u32 count_bits(u32 bits) { return __builtin_popcount(bits); }
DS_FN f64 round_to_even(f64 x) { return __builtin_rint(x); }
DS_FN f64 round_to_zero(f64 x) { return __builtin_trunc(x); }
DS_FN f64 round_down(f64 x) { return __builtin_floor(x); }
DS_FN f64 round_up(f64 x) { return __builtin_ceil(x); }
// Adding the number just below a half is exact, and unlike the library's round it vectorises.
DS_FN f64 round_away(f64 x) {
  return round_to_zero(x + __builtin_copysign(0x1.fffffffffffffp-2, x));
}
DS_FN f64 square_root(f64 x) { return __builtin_sqrt(x); }
DS_FN f64 multiply_add(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }
DS_FN f64 float_remainder(f64 a, f64 b) { return __builtin_fmod(a, b); }

// Divides an integer of 51 bits by a positive constant, rounding down. Vectors cannot multiply
// 64-bit integers into 128 bits, so this takes the double nearest to (n - (d - 1) / 2) / d, which
// is further from a tie than its error reaches. Near kPivot, doubles are consecutive integers.
DS_FN i64 short_quotient(i64 n, i64 d) {
  constexpr f64 kPivot = 0x1.8p52;
  const f64 centred = float_of(bits_of(kPivot) + u64(n)) - kPivot - f64(d - 1) / 2;
  return i64(bits_of(centred * (1 / f64(d)) + kPivot) - bits_of(kPivot));
}
