// PTX tokens, types and operands as they are written.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base.h"

namespace gpusim {

struct Type {
  char kind = 0;  // b, u, s, f, or p for a predicate
  u8 bits = 0;

  static std::optional<Type> named(std::string_view name);  // "u32", without the dot
  bool operator==(const Type&) const = default;
};

constexpr Type kPred{'p', 1}, kU32{'u', 32}, kU64{'u', 64}, kF32{'f', 32}, kF64{'f', 64};

struct Arg {
  enum Kind { name, integer, single, real, list } kind = name;
  std::string_view text, second;  // `second` is the q of p|q
  u64 value = 0;                  // a literal's bits, or the offset after a name
  bool negated = false, bracketed = false;
  std::vector<Arg> items;

  // A literal's bits when it is used as the given type.
  u64 bits_as(Type type) const;
};

// Throws CUDA_ERROR_INVALID_PTX. The parser adds the function and the line.
[[noreturn]] void reject(std::string_view problem, std::string_view subject = {});

class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { next(); }

  std::string_view peek() const { return token_; }  // empty at the end
  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void skip_line();  // what remains of the last token's line
  u32 line() const { return taken_line_; }

  u64 integer();
  Arg arg();

 private:
  void skip_space();
  Arg literal();

  std::string_view rest_, token_;
  u32 line_ = 1, taken_line_ = 1;
};

}  // namespace gpusim
