// The names and kinds of errors.
#include <algorithm>
#include <cctype>

#include "driver/driver.h"

namespace gpusim {
namespace {

constexpr std::pair<CUresult, const char*> kErrors[] = {
#include "errors.inc"
};

// "out of memory" for CUDA_ERROR_OUT_OF_MEMORY.
const char* error_text(CUresult code) {
  static const auto* const texts = [] {
    auto* made = new std::map<CUresult, std::string>{{CUDA_SUCCESS, "no error"}};
    for (const auto& [each, name] : kErrors) {
      std::string text = name + std::strlen("CUDA_ERROR_");
      for (char& c : text) c = c == '_' ? ' ' : std::tolower(c);
      made->emplace(each, text);
    }
    return made;
  }();
  const auto found = texts->find(code);
  return found == texts->end() ? nullptr : found->second.c_str();
}

CUresult give_text(const char* text, const char** result) {
  if (result) *result = text;
  return result && text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

const char* error_name(CUresult code) {
  for (const auto& [each, name] : kErrors) {
    if (each == code) return name;
  }
  return nullptr;
}

CUresult error_named(std::string_view name_or_number) {
  for (const auto& [code, name] : kErrors) {
    if (name_or_number == name || name_or_number == std::to_string(code)) return code;
  }
  return CUDA_SUCCESS;
}

// The errors after which cuda.h says that the context or the process is unusable, and ECC.
bool is_sticky(CUresult code) {
  return code == CUDA_ERROR_ILLEGAL_ADDRESS || code == CUDA_ERROR_LAUNCH_TIMEOUT ||
         code == CUDA_ERROR_ASSERT || code == CUDA_ERROR_ECC_UNCORRECTABLE ||
         code == CUDA_ERROR_CONTAINED || code == CUDA_ERROR_TENSOR_MEMORY_LEAK ||
         code == CUDA_ERROR_MPS_CLIENT_TERMINATED || code == CUDA_ERROR_EXTERNAL_DEVICE ||
         (code >= CUDA_ERROR_HARDWARE_STACK_ERROR && code <= CUDA_ERROR_LAUNCH_FAILED);
}

API cuGetErrorName(CUresult code, const char** name) { return give_text(error_name(code), name); }
API cuGetErrorString(CUresult code, const char** text) { return give_text(error_text(code), text); }

}  // namespace gpusim
