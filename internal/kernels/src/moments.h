// Centred moments of floating-point values.
//
// A state holds the sum of a variable's deviations from a pivot, and sums of products of such
// deviations. A row is a state whose pivots are its own values. Two states with the same pivots
// simply add, also atomically, so a state first moves to the pivots of the one that it joins. Equal
// values have no deviation at all, and precision is lost only as far as a pivot is an outlier,
// which `centre` undoes where a thread has the state to itself.

// The complement leaves zero free to mean that there is no pivot yet.
DS_FN u64 pivot_word(f64 x) { return ~canonical_bits(x); }
DS_FN f64 pivot_value(u64 word) { return float_of(~word); }

// Has a state take the pivots that choose(centre, its own pivot) gives.
template <class Choose>
DS_FN void move_pivots(u64* state, Choose choose) {
  f64 shift[DS_LENGTH(kCentres)], before[DS_LENGTH(kCentres)];
  unrolled<kCentres>(DS_EACH(c) {
    constexpr int C = DS_INDEX(c);
    constexpr Centre at = centre_of(C);
    const u64 own = state[at.pivot], pivot = choose(c, own);
    shift[C] = float_of(unless(own == 0, bits_of(pivot_value(own) - pivot_value(pivot))));
    before[C] = float_of(state[at.sum]);
    state[at.sum] = bits_of(before[C] + float_of(state[at.count]) * shift[C]);
    state[at.pivot] = pivot;
  });
  unrolled<kProducts>(DS_EACH(p) {
    constexpr Product at = product_of(DS_INDEX(p));
    constexpr Centre x = centre_of(at.x);
    const f64 gain = shift[at.x] * before[at.y] + shift[at.y] * float_of(state[x.sum]);
    state[at.word] = bits_of(float_of(state[at.word]) + gain);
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

// Centres a state that takes one row at a time whenever a count has doubled.
DS_FN void centre_at_times(u64* state) {
  bool due = false;
  unrolled<kCentres>(DS_EACH(c) {
    constexpr Centre at = centre_of(DS_INDEX(c));
    due |= (state[at.count] << 12 == 0) & (float_of(state[at.count]) >= 64);
  });
  if (due) centre(state);
}
