#include "ptx/lexer.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

namespace gpusim {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool in_word(char c) { return std::isalnum(u8(c)) || c == '_' || c == '$' || c == '%' || c == '.'; }

// A word keeps its dots and double colons, so an opcode and its modifiers are one token.
size_t token_length(std::string_view s) {
  if (s[0] == '"') return std::min(s.find('"', 1), s.size() - 1) + 1;
  const bool decimal = is_digit(s[0]) && !(s.size() > 1 && s[0] == '0' && std::isalpha(u8(s[1])));
  size_t n = 0;
  while (n < s.size()) {
    const bool exponent_sign =
        decimal && n && (s[n] == '-' || s[n] == '+') && (s[n - 1] | 32) == 'e';
    if (in_word(s[n]) || exponent_sign) {
      n++;
    } else if (s.substr(n, 2) == "::") {
      n += 2;
    } else {
      break;
    }
  }
  return std::max<size_t>(n, 1);
}

}  // namespace

void reject(std::string_view problem, std::string_view subject) {
  std::string message(problem);
  if (!subject.empty()) message.append(" '").append(subject).append("'");
  throw Error{CUDA_ERROR_INVALID_PTX, message};
}

std::optional<Type> Type::named(std::string_view name) {
  if (name == "pred") return kPred;
  if (name == "b128") return Type{'b', 128};
  if (name.find_first_of("busf") != 0 || name == "f8") return {};
  u8 bits = 8;
  for (std::string_view width : {"8", "16", "32", "64"}) {
    if (name.substr(1) == width) return Type{name[0], bits};
    bits *= 2;
  }
  return {};
}

u64 Arg::bits_as(Type type) const {
  if (type == kPred) return value != 0;
  if (type.kind != 'f' || (kind == single && type == kF32) || (kind == real && type == kF64)) {
    return value;
  }
  const double number = kind == integer  ? double(s64(value))
                        : kind == single ? std::bit_cast<float>(u32(value))
                                         : std::bit_cast<double>(value);
  return type == kF32 ? std::bit_cast<u32>(float(number)) : std::bit_cast<u64>(number);
}

void Lexer::skip_space() {
  while (!rest_.empty()) {
    size_t n = 1;
    if (rest_.starts_with("//")) {
      n = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      n = std::min(rest_.find("*/", 2), rest_.size() - 2) + 2;
    } else if (!std::isspace(u8(rest_[0]))) {
      return;
    }
    line_ += std::count(rest_.begin(), rest_.begin() + n, '\n');
    rest_.remove_prefix(n);
  }
}

std::string_view Lexer::next() {
  const std::string_view taken = token_;
  if (taken.empty() && rest_.empty()) reject("the text ends too soon");
  taken_line_ = line_;
  skip_space();
  token_ = rest_.substr(0, rest_.empty() ? 0 : token_length(rest_));
  rest_.remove_prefix(token_.size());
  return taken;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  next();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) reject("expected '" + std::string(token) + "' before", token_);
}

void Lexer::skip_line() {
  while (!token_.empty() && line_ == taken_line_) next();
}

u64 Lexer::integer() {
  const Arg number = literal();
  if (number.kind != Arg::integer) reject("expected an integer");
  return number.value;
}

Arg Lexer::literal() {
  const bool minus = accept("-");
  std::string word(next());
  if (!is_digit(word[0])) reject("expected a number, not", word);
  if (word.back() == 'U') word.pop_back();
  const char radix = word[0] == '0' && word.size() > 2 ? word[1] | 32 : 0;
  Arg number;
  number.kind = radix == 'f' ? Arg::single : radix == 'd' ? Arg::real : Arg::integer;
  char* end;
  if (radix == 'f' || radix == 'd' || radix == 'x' || radix == 'b') {
    number.value = std::strtoull(word.c_str() + 2, &end, radix == 'b' ? 2 : 16);
  } else if (word.find_first_of(".eE") != word.npos) {
    number.kind = Arg::real;
    number.value = std::bit_cast<u64>(std::strtod(word.c_str(), &end));
  } else {
    number.value = std::strtoull(word.c_str(), &end, 0);
  }
  if (*end) reject("malformed number", word);
  if (minus && number.kind == Arg::integer) number.value = -number.value;
  if (minus && number.kind != Arg::integer) number.value ^= u64{1} << (radix == 'f' ? 31 : 63);
  return number;
}

Arg Lexer::arg() {
  Arg result;
  if (accept("[")) {
    result = arg();
    result.bracketed = true;
    expect("]");
  } else if (token_ == "{" || token_ == "(") {
    const std::string_view close = next() == "{" ? "}" : ")";
    result.kind = Arg::list;
    while (!accept(close)) {
      if (!result.items.empty()) expect(",");
      result.items.push_back(arg());
    }
  } else if (token_ == "-" || (!token_.empty() && is_digit(token_[0]))) {
    result = literal();
  } else if (accept("WARP_SZ")) {
    result.kind = Arg::integer;
    result.value = kLanes;
  } else {
    result.negated = accept("!");
    result.text = next();
    if (!in_word(result.text[0])) reject("expected an operand, not", result.text);
    if (accept("+") || token_ == "-") result.value = integer();
  }
  if (accept("|")) result.second = next();
  return result;
}

}  // namespace gpusim
