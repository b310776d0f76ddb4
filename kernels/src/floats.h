// Functions of FLOAT and DOUBLE. Like DuckDB's, they work on a FLOAT as a DOUBLE.

DS_FN f64 without_sign(f64 x) { return float_of(bits_of(x) & ~kSignBit); }
DS_FN i64 magnitude(f64 x, i64 dropped, i64 first, i64 most) {
  const i64 above = i64((bits_of(x) & ~kSignBit) >> dropped) - first;
  const i64 size = above < 0 ? 0 : above > most ? most : above;
  return x < 0 ? -size : size;
}
DS_FN i32 sign_of(f64 x) { return (x > 0) - (x < 0); }
DS_FN bool is_nan(f64 x) { return x != x; }
DS_FN bool is_finite(f64 x) { return x - x == 0; }
DS_FN bool is_infinite(f64 x) { return !is_finite(x) & !is_nan(x); }

DS_FN f64 finite_or(f64 x, f64 otherwise) { return is_finite(x) ? x : otherwise; }

// These round to a multiple of one over a power of ten, or of the power itself.
DS_FN f64 round_away_fraction(f64 x, f64 power) {
  return finite_or(round_away(x * power) / power, x);
}
DS_FN f64 round_away_tens(f64 x, f64 power) { return finite_or(round_away(x / power) * power, x); }
DS_FN f64 round_to_zero_fraction(f64 x, f64 power) {
  return finite_or(round_to_zero(x * power) / power, x);
}
DS_FN f64 round_to_zero_tens(f64 x, f64 power) {
  return finite_or(round_to_zero(x / power) * power, x);
}
