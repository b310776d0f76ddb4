// Each line of isa.txt is a test of what an instruction means.
#include <deque>

#include "test/harness.h"

namespace {

constexpr char kDeclarations[] =
    ".shared .align 16 .b8 s[256]; .func (.reg .b32 sum) add_to(.reg .b32 a, .reg .b32 b) "
    "{ add.u32 sum, a, b; ret; }";

// PTX that widens a register into %d7.
std::string widened(const std::string& reg) {
  switch (reg[1]) {
    case 'p':
      return "selp.u64 %d7, 1, 0, " + reg + ";";
    case 'h':
      return "cvt.u64.u16 %d7, " + reg + ";";
    case 'r':
    case 'f':
      return "mov.b32 %r7, " + reg + "; cvt.u64.u32 %d7, %r7;";
    default:
      return "mov.b64 %d7, " + reg + ";";
  }
}

void run_case(const void* data) {
  const std::string& line = *static_cast<const std::string*>(data);
  const bool one_lane = line[0] == '@';
  const size_t start = one_lane ? line.find(' ') : 0, arrow = line.find("=>");
  const std::string reg = line.substr(arrow + 3, 3);
  const u64 want = std::stoull(line.substr(arrow + 7), nullptr, 16);
  const CUfunction kernel =
      load(ptx_kernel(".local .align 16 .b8 l[32];" + line.substr(start, arrow - start) +
                          widened(reg) + "mad.wide.u32 %d6, %t, 8, %out; st.global.u64 [%d6], %d7;",
                      kDeclarations));
  for (const u32 threads : {32, one_lane ? 32 : 1}) {
    const CUdeviceptr out = allocate(512);
    ok(run(kernel, {1, threads}, out));
    const auto got = download<u64>(out, threads);
    for (u32 lane = 0; lane < threads; lane++) {
      if (!one_lane || lane == std::stoul(line.substr(1))) equal(got[lane], want);
    }
  }
}

const bool kAdded = [] {
  static std::deque<std::string> lines;
  const std::string text = read_file("test/isa.txt");
  for (size_t at = 0, end; (end = text.find('\n', at)) != text.npos; at = end + 1) {
    if (end == at || text[at] == '#') continue;
    const std::string& line = lines.emplace_back(text.substr(at, end - at));
    add_test("isa: " + line, run_case, &line);
  }
  return true;
}();

}  // namespace
