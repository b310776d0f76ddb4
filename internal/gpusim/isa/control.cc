// Branches, calls, and the system calls behind printf and assert.
#include <cstdio>

#include "isa/lanewise.h"
#include "machine/access.h"

namespace gpusim {
namespace {

// SystemCall is one thread's view of a call to a function that the driver provides.
struct SystemCall {
  Warp& warp;
  const Instr& in;
  int lane;

  u64 read(u64 address, u32 size) const { return peek(warp, in, lane, address, size); }
  u64 arg(int i) const { return warp.row(in.op[1 + i])[lane]; }
  std::string string_at(u64 address) const {
    std::string text;
    while (const char c = read(address++, 1)) text += c;
    return text;
  }
};

// vprintf(format, arguments), where each argument lies at its natural alignment.
void print(Warp& warp, const Instr& in, Mask lanes) {
  for (int lane : Bits{lanes}) {
    const SystemCall call{warp, in, lane};
    const std::string pattern = call.string_at(call.arg(0));
    u64 cursor = call.arg(1), count = 0;
    const auto next = [&](u32 size) {
      count++;
      cursor = align_up(cursor, size) + size;
      return call.read(cursor - size, size);
    };
    std::string text;
    for (size_t at = 0; at < pattern.size(); at++) {
      const size_t end = pattern[at] == '%' ? pattern.find_first_not_of("-+ #.0123456789hl", at + 1)
                                            : pattern.npos;
      if (end == pattern.npos) {
        text += pattern[at];
        continue;
      }
      const std::string spec = pattern.substr(at, end + 1 - at);
      const auto among = [&](const char* letters) { return std::strchr(letters, spec.back()); };
      const bool wide = among("p") || spec.find('l') != spec.npos;
      text += among("s")          ? format(spec.c_str(), call.string_at(next(8)).c_str())
              : among("aAeEfFgG") ? format(spec.c_str(), std::bit_cast<double>(next(8)))
              : among("cdiouxXp") ? format(spec.c_str(), next(wide ? 8 : 4))
              : among("%")        ? "%"
                                  : spec;
      at = end;
    }
    std::fputs(text.c_str(), stdout);
    warp.row(in.op[0])[lane] = count;
  }
  std::fflush(stdout);
}

// __assertfail(message, file, line, function, character size)
void assertion_failed(Warp& warp, const Instr& in, Mask lanes) {
  const SystemCall call{warp, in, first_lane(lanes)};
  warp.fault(in, call.lane, CUDA_ERROR_ASSERT,
             format("%s:%u: assertion failed: %s", call.string_at(call.arg(1)).c_str(),
                    u32(call.arg(2)), call.string_at(call.arg(0)).c_str()));
}

bool system_call(Builder& b, const Call& site) {
  if (!site.callee || !site.callee->code.empty()) return false;
  const bool prints = site.callee->name == "vprintf" && site.args.size() == 2;
  if (!prints && !(site.callee->name == "__assertfail" && site.args.size() == 5)) return false;
  Instr instr;
  instr.exec = prints ? print : assertion_failed;
  for (size_t i = 0; i <= site.args.size(); i++) instr.op[i] = b.temporary();
  for (size_t i = 0; i < site.args.size(); i++) load_slot(b, instr.op[1 + i], site.args[i]);
  b.emit(instr);
  for (Slot result : site.results) store_slot(b, instr.op[0], result);
  return true;
}

// call (results), callee, (arguments), prototype; all but the callee are optional. Everything
// travels through slots of local memory, so a register or a literal is given one.
void call(Builder& b) {
  b.take("uni");
  const size_t at = b.arg(0).kind == Arg::list;
  const std::vector<Arg> none, &results = at ? b.arg(0).items : none;
  const std::vector<Arg>& args = at + 1 < b.arg_count() ? b.arg(at + 1).items : none;
  const Symbol* named = b.find(b.arg(at).text);
  Call site{};
  if (named && named->kind == Symbol::function) {
    site.callee = &b.module.functions[named->value - kFunctionWindow];
  }
  const auto is_variable = [&](const Arg& arg) {
    const Symbol* symbol = b.find(arg.text);
    return symbol && symbol->space == Space::local;
  };
  const auto slot_for = [&](const Arg& arg, u32 literal_size) {
    const Symbol* symbol = b.find(arg.text);
    if (is_variable(arg)) return Slot{u32(symbol->value), u32(symbol->size)};
    return b.reserve_local(symbol ? (symbol->type.bits + 7) / 8 : literal_size, 8);
  };
  for (const Arg& arg : args) {
    const size_t i = site.args.size();
    const bool known = site.callee && i < site.callee->params.size();
    site.args.push_back(slot_for(arg, known ? site.callee->params[i].size : 4));
    if (!is_variable(arg)) store_slot(b, b.source(arg, kU64), site.args.back());
  }
  for (const Arg& result : results) site.results.push_back(slot_for(result, 4));
  if (!system_call(b, site)) {
    b.emit(Flow::call, {b.source(at, kU64)}).target = b.function.calls.size();
    b.function.calls.push_back(site);
  }
  for (size_t i = 0; i < results.size(); i++) {
    if (!is_variable(results[i])) load_slot(b, b.result(results[i].text), site.results[i]);
  }
}

void branch(Builder& b) {
  b.expect_args(1);
  b.take("uni");
  b.branch_to(b.arg(0).text);
}

void branch_indexed(Builder& b) {
  b.expect_args(2);
  b.take("uni");
  const Symbol* table = b.find(b.arg(1).text);
  if (!b.take("idx") || !table || table->kind != Symbol::table) b.unknown();
  b.emit(Flow::table, {b.compute(extend_form(kU32), {b.source(0, kU32)})}).target = table->value;
}

void leave(Builder& b) {
  b.expect_args(0);
  b.take("uni");
  if (b.function.is_kernel || b.opcode() == "exit") return void(b.emit(Flow::exit));
  b.store_results();
  b.emit(Flow::ret);
}

void trap(Warp& warp, const Instr& in, Mask lanes) {
  warp.fault(in, first_lane(lanes), CUDA_ERROR_LAUNCH_FAILED, "trap");
}

constexpr Opcode kTable[] = {
    {"bra", branch},
    {"brx", branch_indexed},
    {"call", call},
    {"ret", leave},
    {"exit", leave},
    {"trap", [](Builder& b) { b.emit(trap, {}); }},
    {"brkpt", [](Builder& b) { b.emit(trap, {}); }},
    {"nanosleep", [](Builder& b) { b.take("u32"); }},  // a sleep may last no time at all
};

}  // namespace

const std::span<const Opcode> kControlOps = kTable;

}  // namespace gpusim
