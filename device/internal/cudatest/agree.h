// Macros for the static assertions that hold a Go binding against a C header.
#include <type_traits>

// Plain<T> is T with no const at any depth, as Go has none.
template <class T>
struct PlainOf {
  using Type = T;
};
template <class T>
using Plain = typename PlainOf<std::remove_const_t<T>>::Type;
template <class T>
struct PlainOf<T*> {
  using Type = Plain<T>*;
};
template <class Result, class... Parameters>
struct PlainOf<Result(Parameters...)> {
  using Type = Plain<Result>(Plain<Parameters>...);
};

constexpr bool equal(const char* a, const char* b) {
  return *a == *b && (*a == 0 || equal(a + 1, b + 1));
}

#define QUOTE(name) #name

// The header's macros turn `name` into the versioned symbol that a C program would link to.
#define SYMBOL(name, symbol) static_assert(equal(QUOTE(name), symbol), "symbol of " #name)
#define SIGNATURE(name, ...) \
  static_assert(std::is_same_v<Plain<decltype(name)>, __VA_ARGS__>, "signature of " #name)
#define SIZE(type, bytes) static_assert(sizeof(type) == bytes, "size of " #type)
#define CONSTANT(name, value) static_assert(name == value, "value of " #name)
