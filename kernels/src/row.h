// What a row program says of its states and sort keys.

// How two words of state combine. Zero is the identity of each, so cleared memory is empty state.
// The word after one of kAddCompensated gathers what its additions round off.
enum class Fold { kAdd, kAddFloat, kAddCompensated, kMax, kPick, kPivot, kOr };

// The words of a variable's moments, and the word for the products of two centres' deviations.
struct Centre {
  int count, pivot, sum;
};
struct Product {
  int x, y, word;
};

// A state that is the value of one row.
enum class Choice { kFirst, kLast, kLeast, kGreatest };
struct Pick {
  Choice choice;
  bool text;
  int word;      // the word of state that names its candidate row
  bool follows;  // its row is the one that the next pick chooses
};

enum class SortForm { kWord, kWide, kText };
struct SortKey {
  SortForm form;
  bool nullable, descending, nulls_first;
};
