// DuckDB's arithmetic and casts, shared by both targets.
//
// A row program computes every expression for every row, also where the row is NULL, filtered out
// or in the other branch of a CASE, and afterwards chooses which results and errors count. So
// nothing here may trap or be undefined, whatever its input.

template <class T>
struct Unsigned;
template <>
struct Unsigned<i32> {
  using Type = u32;
};
template <>
struct Unsigned<i64> {
  using Type = u64;
};
template <>
struct Unsigned<i128> {
  using Type = u128;
};

// A result that means nothing if it is bad.
template <class T>
struct Checked {
  T value;
  bool bad;
};

DS_FN constexpr i128 wide(u64 high, u64 low) { return i128(u128(high) << 64 | low); }
DS_FN u128 magnitude(i128 n) { return n < 0 ? u128(0) - u128(n) : u128(n); }
DS_FN i128 with_sign(u128 n, bool negative) { return i128(negative ? u128(0) - n : n); }

DS_FN int leading_zeros(u128 nonzero) {
  return nonzero >> 64 ? leading_zeros(u64(nonzero >> 64)) : 64 + leading_zeros(u64(nonzero));
}

// These wrap. The generator picks a T that holds every result that counts.
template <class T, class U = typename Unsigned<T>::Type>
DS_FN T add(T a, T b) {
  return T(U(a) + U(b));
}
template <class T, class U = typename Unsigned<T>::Type>
DS_FN T subtract(T a, T b) {
  return T(U(a) - U(b));
}
template <class T, class U = typename Unsigned<T>::Type>
DS_FN T multiply(T a, T b) {
  return T(U(a) * U(b));
}

// These are for results that may not fit even 128 bits.
DS_FN Checked<i128> checked_add(i128 a, i128 b) {
  const i128 sum = add(a, b);
  return {sum, ((a ^ sum) & (b ^ sum)) < 0};
}
DS_FN Checked<i128> checked_subtract(i128 a, i128 b) {
  const i128 difference = subtract(a, b);
  return {difference, ((a ^ b) & (a ^ difference)) < 0};
}
DS_FN Checked<i128> checked_multiply(i128 a, i128 b) {
  const u128 x = magnitude(a), y = magnitude(b);
  const u64 x_high = u64(x >> 64), y_high = u64(y >> 64);
  const u128 low = u128(u64(x)) * u64(y);
  const u128 cross = u128(x_high) * u64(y) + u128(y_high) * u64(x);
  const u128 product = low + (cross << 64);
  const bool negative = (a < 0) != (b < 0);
  const u128 limit = (u128(1) << 127) - !negative;
  return {with_sign(product, negative),
          (x_high != 0 && y_high != 0) || cross >> 64 != 0 || product < low || product > limit};
}

// Divides towards zero. A zero divisor gives some value.
template <class T>
DS_FN T quotient(T a, T b) {
  return b == 0 || b == -1 ? subtract<T>(0, a) : a / b;
}

// Long division, since a GPU has no 128-bit divide.
DS_COLD u128 wide_quotient(u128 n, u128 d) {
  if (d == 0 || n < d) return 0;
  if (n >> 64 == 0) return u64(n) / u64(d);
  u128 q = 0;
  for (int shift = leading_zeros(d) - leading_zeros(n); shift >= 0; --shift) {
    const bool fits = n >= d << shift;
    if (fits) n -= d << shift;
    q = q << 1 | fits;
  }
  return q;
}

template <>
DS_FN i128 quotient(i128 a, i128 b) {
  return with_sign(wide_quotient(magnitude(a), magnitude(b)), (a < 0) != (b < 0));
}

// Divides by a positive number, rounding down.
template <class T, class U = typename Unsigned<T>::Type>
DS_FN T floor_quotient(T a, T b) {
  const T sign = a >> (8 * sizeof(T) - 1);
  if constexpr (sizeof(T) == 16) {
    return T(wide_quotient(a ^ sign, b)) ^ sign;
  } else {
    return T(U(a ^ sign) / U(b)) ^ sign;
  }
}

// Has the sign of a.
template <class T>
DS_FN T modulo(T a, T b) {
  return subtract(a, multiply(quotient(a, b), b));
}

// Drops the digits of a power of ten, rounding halves away from zero.
template <class T>
DS_FN T drop_digits(T n, T power) {
  const T halves = quotient<T>(n, power >> 1);
  return quotient<T>(add<T>(halves, halves < 0 ? -1 : 1), 2);
}

// Converts a whole number that lies strictly between two limits.
template <class T>
DS_FN Checked<T> whole_between(f64 x, f64 above, f64 below) {
  const bool bad = !(x > above && x < below);
  if (bad) x = 0;
  if constexpr (sizeof(T) <= 8) {
    return {T(x), bad};
  } else {
    const f64 size = x < 0 ? -x : x;
    const u64 high = u64(size * 0x1p-64);
    return {with_sign(wide(high, u64(size - f64(high) * 0x1p64)), x < 0), bad};
  }
}

DS_FN Checked<f32> narrow_float(f64 x) {
  const f32 narrow = f32(x);
  return {narrow, x - x == 0 && narrow - narrow != 0};
}

// Rounds twice, as DuckDB does.
DS_FN f64 hugeint_to_double(i128 n) {
  const i64 high = i64(n >> 64);
  return high == -1 ? -f64(~u64(n)) - 1 : f64(u64(n)) + f64(high) * 0x1p64;
}

// Returns the F nearest to n / power. The quotient is worked out to over 60 bits, with the lowest
// set if any later one is, so that the one conversion to F rounds as the exact quotient would.
template <class F>
DS_COLD F nearest_ratio(i128 n, i128 power) {
  u128 rest = magnitude(n), divisor = power;
  if (rest == 0 || rest >> 127) return 0;
  const int rest_shift = leading_zeros(rest) - 1, divisor_shift = leading_zeros(divisor) - 1;
  rest <<= rest_shift;
  divisor <<= divisor_shift;
  u64 digits = 0;
  for (int bit = 0; bit < 63; ++bit) {
    const bool fits = rest >= divisor;
    rest = (fits ? rest - divisor : rest) << 1;
    digits = digits << 1 | fits;
  }
  const f64 unit = float_of(u64(1023 - 62 + divisor_shift - rest_shift) << 52);
  const F size = F(f64(F(digits | (rest != 0))) * unit);
  return n < 0 ? -size : size;
}

// One division is exact enough where F holds both operands. It must hold the power.
template <class F>
DS_FN F decimal_to_float(i128 n, i128 power, F exact_power) {
  const bool small = magnitude(n) <= u128(1) << (sizeof(F) == 4 ? 24 : 53);
  return small ? F(i64(n)) / exact_power : nearest_ratio<F>(n, power);
}

constexpr i32 kInfiniteDate = 0x7fffffff;

DS_FN bool infinite_date(i64 date) { return date == kInfiniteDate || date == -kInfiniteDate; }

DS_FN Checked<i32> add_days(i32 date, i64 days) {
  const i64 sum = add<i64>(date, days);
  if (infinite_date(date)) return {date, false};
  return {i32(sum), sum != i32(sum) || infinite_date(sum)};
}
