#include "base.h"

#include <cstdarg>
#include <cstdio>

namespace gpusim {
namespace {

std::string format_list(const char* pattern, va_list args) {
  va_list again;
  va_copy(again, args);
  std::string text(std::vsnprintf(nullptr, 0, pattern, args), '\0');
  std::vsnprintf(text.data(), text.size() + 1, pattern, again);
  va_end(again);
  return text;
}

}  // namespace

std::string format(const char* pattern, ...) {
  va_list args;
  va_start(args, pattern);
  std::string text = format_list(pattern, args);
  va_end(args);
  return text;
}

void fail(CUresult code, const char* pattern, ...) {
  va_list args;
  va_start(args, pattern);
  Error error{code, format_list(pattern, args)};
  va_end(args);
  throw error;
}

}  // namespace gpusim
