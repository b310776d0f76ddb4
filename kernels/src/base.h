// Integer types and compile-time helpers. A kernel is one translation unit that includes nothing:
// the generator joins this file, the target's primitives, the SQL semantics, the row program and
// the skeletons, in that order.

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using i128 = __int128;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using u128 = unsigned __int128;
using f32 = float;
using f64 = double;

#ifdef __CUDACC__
#define DS_FN __device__ __forceinline__
#define DS_COLD __device__ __noinline__
#else
#define DS_FN __attribute__((always_inline)) inline
#define DS_COLD __attribute__((noinline)) inline
#endif

template <int N>
struct Index {
  static constexpr int value = N;
};

// Calls body(Index<At>) to body(Index<Count - 1>). Constant indexes keep arrays in registers.
template <int Count, int At = 0, class Body>
DS_FN void unrolled(Body&& body) {
  if constexpr (At + 1 == Count) {
    body(Index<At>());
  } else if constexpr (At < Count) {  // by halves, since compilers limit the depth of templates
    unrolled<(At + Count) / 2, At>(body);
    unrolled<Count, (At + Count) / 2>(body);
  }
}

#ifdef __CUDACC__
#define DS_EACH(name) [&](auto name)
#else
#define DS_EACH(name) [&](auto name) __attribute__((always_inline))
#endif
#define DS_INDEX(name) decltype(name)::value

template <class T>
DS_FN T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
DS_FN T greater(T a, T b) {
  return a < b ? b : a;
}

// The length of an array that may have no elements.
#define DS_LENGTH(n) ((n) > 0 ? (n) : 1)
