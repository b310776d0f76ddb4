// The GPUSIM_* variables.
#pragma once

#include <string_view>
#include <vector>

#include "base.h"

namespace gpusim {

constexpr int kMaxDevices = 16;

struct Settings {
  // Throws CUDA_ERROR_INVALID_VALUE, naming the variable that is malformed.
  static Settings from_environment();

  std::vector<int> visible;  // each ordinal's physical device
  u32 compute = 80, driver_version = 13000, multiprocessors = 4, diverge = 6;
  u64 memory = u64{4} << 30, seed = 0, watchdog = u64{1} << 30;
  bool allow_exited = false;
  std::string fail, stats, summary;
};

struct PlannedFailure {
  static std::vector<PlannedFailure> parse(std::string_view spec);

  std::string call;
  u64 from;
  CUresult code;
  bool once;
};

// The address of a driver call that this library exports, or null.
void* own_symbol(const std::string& name);

// In errors.cc.
const char* error_name(CUresult code);  // null if there is no such code
CUresult error_named(std::string_view name_or_number);
bool is_sticky(CUresult code);

// cuMemAlloc for cuMemAlloc_v2.
constexpr std::string_view unversioned(std::string_view call) {
  return call.substr(0, call.find('_'));
}

}  // namespace gpusim
