#include "driver/settings.h"

#include <dlfcn.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace gpusim {
namespace {

std::string text_of(const char* variable) {
  const char* value = std::getenv(variable);
  return value ? value : "";
}

std::string_view cut(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

// Reads a whole number, with an optional K, M or G (or KiB, MiB, GiB) for powers of 1024.
bool parse_number(std::string_view text, u64& value) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  std::string_view unit(end, text.end());
  if (error != std::errc{} || unit.empty()) return error == std::errc{};
  const size_t power = std::string_view("KMG").find(unit[0]);
  if (power == unit.npos || (unit.size() > 1 && unit.substr(1) != "iB")) return false;
  return !__builtin_mul_overflow(value, u64{1024} << 10 * power, &value);
}

template <class T>
void read_number(const char* variable, T& setting, u64 least, u64 most) {
  std::string text = text_of(variable);
  if (text.empty()) return;
  if (variable == std::string_view("GPUSIM_COMPUTE")) std::erase(text, '.');
  u64 value;
  if (!parse_number(text, value) || value < least || value > most) {
    fail(CUDA_ERROR_INVALID_VALUE, "%s=%s: expected a number from %lu to %lu", variable,
         text_of(variable).c_str(), least, most);
  }
  setting = value;
}

// As the driver does, this stops at the first entry that names no device.
std::vector<int> visible_devices(u64 count) {
  std::vector<int> visible;
  const char* variable = std::getenv("CUDA_VISIBLE_DEVICES");
  for (u64 i = 0; !variable && i < count; i++) visible.push_back(i);
  for (std::string_view list = variable ? variable : ""; !list.empty();) {
    std::string_view entry = cut(list, ',');
    u64 device = count;
    if (entry.starts_with("GPU-") &&
        entry.size() >= 12) {  // a UUID starts with its device's number
      std::from_chars(entry.begin() + 4, entry.begin() + 12, device, 16);
    } else if (!parse_number(entry, device)) {
      break;
    }
    if (device >= count || std::ranges::count(visible, int(device))) break;
    visible.push_back(device);
  }
  return visible;
}

CUresult usual_failure(std::string_view call) {
  if (call == "cuInit") return CUDA_ERROR_NO_DEVICE;
  if (call.find("Alloc") != call.npos) return CUDA_ERROR_OUT_OF_MEMORY;
  if (call == "cuLaunchKernel" || call.ends_with("Synchronize")) return CUDA_ERROR_LAUNCH_FAILED;
  return CUDA_ERROR_UNKNOWN;
}

}  // namespace

Settings Settings::from_environment() {
  Settings s;
  u64 devices = 1;
  read_number("GPUSIM_DEVICES", devices, 0, kMaxDevices);
  s.visible = visible_devices(devices);
  read_number("GPUSIM_COMPUTE", s.compute, 30, 999);
  read_number("GPUSIM_DRIVER_VERSION", s.driver_version, 1000, 99999);
  read_number("GPUSIM_SMS", s.multiprocessors, 1, 256);
  read_number("GPUSIM_MEMORY", s.memory, 0, u64{1} << 40);
  read_number("GPUSIM_SEED", s.seed, 0, ~u64{0});
  read_number("GPUSIM_DIVERGE", s.diverge, 0, 100);
  read_number("GPUSIM_WATCHDOG", s.watchdog, 0, ~u64{0});
  read_number("GPUSIM_ALLOW_EXITED", s.allow_exited, 0, 1);
  s.fail = text_of("GPUSIM_FAIL");
  s.stats = text_of("GPUSIM_STATS");
  s.summary = text_of("GPUSIM_SUMMARY");
  return s;
}

std::vector<PlannedFailure> PlannedFailure::parse(std::string_view spec) {
  std::vector<PlannedFailure> plan;
  while (!spec.empty()) {
    std::string_view fields = cut(spec, ',');
    const std::string entry(fields), call(unversioned(cut(fields, ':')));
    PlannedFailure failure{call, 1, usual_failure(call), false};
    bool valid =
        own_symbol(call) && (fields.empty() || parse_number(cut(fields, ':'), failure.from));
    while (!fields.empty()) {
      const std::string_view field = cut(fields, ':');
      failure.once |= field == "once";
      if (field != "once") failure.code = error_named(field);
    }
    if (!valid || !failure.from || failure.code == CUDA_SUCCESS) {
      fail(CUDA_ERROR_INVALID_VALUE, "GPUSIM_FAIL: '%s' is not CALL:USE[:ERROR][:once]",
           entry.c_str());
    }
    plan.push_back(failure);
  }
  return plan;
}

void* own_symbol(const std::string& name) {
  Dl_info self;
  dladdr(reinterpret_cast<void*>(own_symbol), &self);
  static void* const library = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  return name.starts_with("cu") ? dlsym(library, name.c_str()) : nullptr;
}

}  // namespace gpusim
