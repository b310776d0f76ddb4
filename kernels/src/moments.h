// Centred moments of floating-point values.
//
// A state holds the sum of a variable's deviations from a pivot, and sums of products of such
// deviations. A row is a state whose pivots are its own values. Two states with the same pivots
// simply add, also atomically, so a state first moves to the pivots of the one that it joins. Equal
// values have no deviation at all, and precision is lost only as far as a pivot is an outlier,
// which `centre` undoes where a thread has the state to itself.
//
// A state that threads share keeps its first pivot. If that turns out to have cost precision, the
// host runs the query again with kCompensated. Each sum is then a pair of words, whose second holds
// the rounding errors of the first, so that no pivot can be far enough away to matter.

// The complement leaves zero free to mean that there is no pivot yet.
DS_FN u64 pivot_word(f64 x) { return ~canonical_bits(x); }
DS_FN f64 pivot_value(u64 word) { return float_of(~word); }

// Returns exactly what a + b rounds off, by Knuth's two-sum.
DS_FN f64 rounding_error(f64 a, f64 b) {
  const f64 sum = a + b, rounded_b = sum - a;
  return (a - (sum - rounded_b)) + (b - rounded_b);
}

DS_FN void add_float(u64& word, f64 x) { word = bits_of(float_of(word) + x); }

// Adds a × (b + b_error) to a sum. The error counts only if sums are compensated.
DS_FN void add_product(u64* sum, f64 a, f64 b, f64 b_error) {
  const f64 product = a * b;
  if constexpr (kCompensated) {
    const f64 rest = multiply_add(a, b, -product) + a * b_error;
    add_float(sum[1], rest + rounding_error(float_of(sum[0]), product));
  }
  add_float(sum[0], product);
}

DS_FN f64 error_of(const u64* sum) { return kCompensated ? float_of(sum[1]) : 0; }

// Has a state take the pivots that choose(centre, its own pivot) gives.
template <class Choose>
DS_FN void move_pivots(u64* state, Choose choose) {
  f64 shift[DS_LENGTH(kCentres)], before[DS_LENGTH(kCentres)], error[DS_LENGTH(kCentres)];
  unrolled<kCentres>(DS_EACH(c) {
    constexpr int C = DS_INDEX(c);
    constexpr Centre at = centre_of(C);
    const u64 own = state[at.pivot], pivot = choose(c, own);
    shift[C] = float_of(unless(own == 0, bits_of(pivot_value(own) - pivot_value(pivot))));
    before[C] = float_of(state[at.sum]);
    error[C] = error_of(state + at.sum);
    add_product(state + at.sum, shift[C], float_of(state[at.count]), 0);
    state[at.pivot] = pivot;
  });
  unrolled<kProducts>(DS_EACH(p) {
    constexpr Product at = product_of(DS_INDEX(p));
    constexpr Centre x = centre_of(at.x);
    add_product(state + at.word, shift[at.x], before[at.y], error[at.y]);
    add_product(state + at.word, shift[at.y], float_of(state[x.sum]), error_of(state + x.sum));
  });
}

// Readies a state to be folded, word by word, into another.
DS_FN void align(u64* state, const u64* into) {
  move_pivots(state, [&](auto c, u64 own) {
    constexpr Centre at = centre_of(DS_INDEX(c));
    return into[at.pivot] != 0 ? into[at.pivot] : own;
  });
}

// Makes the means the pivots.
DS_FN void centre(u64* state) {
  move_pivots(state, [&](auto c, u64 own) {
    constexpr Centre at = centre_of(DS_INDEX(c));
    const f64 mean = pivot_value(own) + float_of(state[at.sum]) / float_of(state[at.count]);
    return unless(own == 0, pivot_word(mean));
  });
}

// A thread that has a state to itself adds at most so many rows to it before it centres it. The
// relative error is then about the square of this times 2^-53, whatever the pivot was.
constexpr u32 kUncentredRows = 512;

// Centres a state that takes one row at a time whenever a count has doubled.
DS_FN void centre_at_times(u64* state) {
  bool due = false;
  unrolled<kCentres>(DS_EACH(c) {
    constexpr Centre at = centre_of(DS_INDEX(c));
    due |= (state[at.count] << 12 == 0) & (float_of(state[at.count]) >= 64);
  });
  if (due) centre(state);
}
