#include "ptx/builder.h"

#include <algorithm>
#include <charconv>

#include "isa/isa.h"

namespace gpusim {
namespace {

// Emits the builder's current statement.
void decode(Builder& b) {
  const std::span<const Opcode> none;
  for (const auto& family : {b.is_float() ? kFloatOps : none, kMoveOps, kMemoryOps, kIntegerOps,
                             kBitOps, kControlOps, kWarpOps}) {
    for (const Opcode& opcode : family) {
      if (opcode.name == b.opcode()) return opcode.decode(b);
    }
  }
  b.unknown();
}

bool is_register(const Symbol& symbol) { return symbol.kind <= Symbol::reg_range; }

u32 register_number(const Symbol& symbol, u32 index, int half) {
  if (half && symbol.type.bits != 128) reject("expected a .b128 register");
  return symbol.value + index * (symbol.type.bits == 128 ? 2 : 1) + half;
}

}  // namespace

Builder::Builder(Module& module, const Symbols& globals, Function& function)
    : module(module), function(function), globals_(globals) {
  common_.line = function.line;
  open_scope();
}

void Builder::open_scope() {
  scopes_.push_back({{}, scope_, local_top_});
  scope_ = scopes_.size() - 1;
}

void Builder::close_scope() {
  local_top_ = scopes_[scope_].local_top;
  scope_ = scopes_[scope_].parent;
}

void Builder::declare(std::string_view name, Symbol symbol) {
  if (!scopes_[scope_].symbols.emplace(name, symbol).second) reject("second definition of", name);
}

void Builder::declare_registers(std::string_view name, Type type, u32 range) {
  if (range > 1 << 22) reject("too many registers named", name);
  declare(name, {range ? Symbol::reg_range : Symbol::reg, {}, type, registers_.size(), range});
  registers_.resize(registers_.size() + std::max(range, 1u) * (type.bits == 128 ? 2 : 1));
}

void Builder::declare_table(std::string_view name, const std::vector<std::string_view>& labels) {
  const int table = function.tables.size();
  declare(name, {.kind = Symbol::table, .value = u64(table)});
  function.tables.emplace_back(labels.size());
  for (u32 i = 0; i < labels.size(); i++) {
    fixups_.push_back({labels[i], scope_, table, i, common_.line});
  }
}

void Builder::declare_label(std::string_view name) {
  declare(name, {.kind = Symbol::label, .value = function.code.size()});
  block_++;
}

void Builder::bind_register(std::string_view name, Slot slot, bool is_result) {
  if (is_result) {
    result_registers_.emplace_back(name, slot);
  } else {
    statement_++;
    load_slot(*this, result(name), slot);
  }
}

void Builder::store_results() {
  for (const auto& [name, slot] : result_registers_) {
    Arg value;
    value.text = name;
    store_slot(*this, source(value, kU64), slot);
  }
}

Slot Builder::reserve_local(u32 size, u32 align) {
  const Slot slot{u32(align_up(local_top_, align)), size};
  local_top_ = slot.offset + size;
  function.frame_bytes = std::max<u32>(function.frame_bytes, align_up(local_top_, 16));
  return slot;
}

void Builder::statement(u32 line, const Arg* guard, std::string_view word, std::vector<Arg> args) {
  statement_++;
  common_ = {};
  common_.line = line;
  common_.weight = 1;
  if (guard) {
    Arg plain = *guard;
    plain.negated = false;
    common_.guard = source(plain, kPred);
    common_.guard_flip = guard->negated ? kAllLanes : 0;
  }
  word_ = word;
  args_ = std::move(args);
  modifiers_.clear();
  opcode_ = word.substr(0, word.find('.'));
  for (size_t at = opcode_.size(); at < word.size(); at += modifiers_.back().size() + 1) {
    modifiers_.push_back(word.substr(at + 1, word.find('.', at + 1) - at - 1));
  }
  decode(*this);
  if (!modifiers_.empty()) unknown();
}

void Builder::finish(u32 line) {
  statement(line, nullptr, "ret", {});
  resolve_labels();
  assign_rows();
  rank_code(function);
}

void Builder::resolve_labels() {
  for (const Fixup& fixup : fixups_) {
    const Symbol* label = find(fixup.label, fixup.scope, nullptr);
    if (!label || label->kind != Symbol::label) {
      reject(format("line %u branches to the unknown label", fixup.line), fixup.label);
    }
    (fixup.table < 0 ? function.code[fixup.index].target
                     : function.tables[fixup.table][fixup.index]) = label->value;
  }
}

void Builder::assign_rows() {
  std::vector<u32> row(registers_.size()), brief;
  for (u32 r = 0; r < registers_.size(); r++) {
    if (registers_[r].lasting) {
      row[r] = function.lasting_rows++;
    } else if (registers_[r].first) {
      brief.push_back(r);
    }
  }
  std::sort(brief.begin(), brief.end(),
            [&](u32 a, u32 b) { return registers_[a].first < registers_[b].first; });
  std::vector<u32> busy_until;
  for (u32 r : brief) {
    size_t i = 0;
    while (i < busy_until.size() && busy_until[i] >= registers_[r].first) i++;
    busy_until.resize(std::max(busy_until.size(), i + 1));
    busy_until[i] = registers_[r].last;
    row[r] = function.lasting_rows + i;
  }
  function.rows = function.lasting_rows + busy_until.size();
  const auto rename = [&](Operand& operand) {
    if (operand.is_register()) operand = Operand(row[operand.index()]);
  };
  for (Instr& instr : function.code) {
    rename(instr.guard);
    for (Operand& operand : instr.op) rename(operand);
  }
}

bool Builder::take(std::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Builder::take_one(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view& modifier : modifiers) {
    if (take(modifier)) return &modifier - modifiers.begin();
  }
  return -1;
}

Type Builder::take_type() {
  for (std::string_view modifier : modifiers_) {
    if (const auto type = Type::named(modifier); type && take(modifier)) return *type;
  }
  unknown();
}

Space Builder::take_space() {
  if (take("shared::cta")) return Space::shared;
  if (take_one({"param::entry", "param::func"}) >= 0) return Space::param;
  return Space(1 + take_one({"global", "const", "shared", "local", "param"}));
}

bool Builder::is_float() const { return word_.ends_with(".f32") || word_.ends_with(".f64"); }

void Builder::unknown() const { reject("unknown instruction", word_); }

void Builder::expect_args(size_t count) const {
  if (args_.size() != count) reject(format("expected %zu operands for", count), word_);
}

const Arg& Builder::arg(size_t i) const {
  if (i >= args_.size()) reject("too few operands for", word_);
  return args_[i];
}

const Symbol* Builder::find(std::string_view name) const { return find(name, scope_, nullptr); }

// Also finds %r7 in the range %r<9>, and sets *index to 7.
const Symbol* Builder::find(std::string_view name, int scope, u32* index) const {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  u32 number = ~0u;
  std::from_chars(name.begin() + stem.size(), name.end(), number);
  for (; scope >= 0; scope = scopes_[scope].parent) {
    const Symbols& symbols = scopes_[scope].symbols;
    auto found = symbols.find(name);
    if (found != symbols.end() && found->second.kind != Symbol::reg_range) return &found->second;
    found = symbols.find(stem);
    if (found != symbols.end() && found->second.kind == Symbol::reg_range &&
        number < found->second.size) {
      if (index) *index = number;
      return &found->second;
    }
  }
  const auto found = globals_.find(name);
  return found == globals_.end() ? nullptr : &found->second;
}

Operand Builder::use(u32 number, bool overwrites) {
  Register& r = registers_[number];
  if (!r.first) {
    r.first = statement_;
    r.block = block_;
  }
  r.lasting |= r.block != block_ || (r.first == statement_ && !overwrites);
  r.last = statement_;
  return Operand(number);
}

Operand Builder::source(const Arg& arg, Type type, int half) {
  if (arg.kind == Arg::list) reject("unexpected vector operand for", word_);
  if (arg.kind != Arg::name) return constant(arg.bits_as(type));
  u32 index = 0;
  const Symbol* symbol = find(arg.text, scope_, &index);
  if (!symbol) return special_register(*this, arg.text);
  if (is_register(*symbol)) {
    if ((type == kPred) != (symbol->type == kPred)) reject("wrong type of register", arg.text);
    const Operand value = use(register_number(*symbol, index, half), false);
    if (arg.negated) return compute(xor_form(), {value, constant(1)});
    return arg.value ? compute(add_form(), {value, constant(arg.value)}) : value;
  }
  if (symbol->kind >= Symbol::label) reject("a label is not a value:", arg.text);
  if (symbol->space == Space::shared) {
    function.shared_used.push_back(symbol->value >> kSharedOffsetBits);
  }
  const Operand place = constant(symbol->value + arg.value);
  return symbol->space == Space::local ? compute(add_form(), {Operand(0u), place}) : place;
}

Operand Builder::result(std::string_view name, int half) {
  if (name.empty() || name == "_") return temporary();
  u32 index = 0;
  const Symbol* symbol = find(name, scope_, &index);
  if (!symbol || !is_register(*symbol)) reject("unknown register", name);
  return use(register_number(*symbol, index, half), !common_.guard);
}

Operand Builder::result(size_t i) {
  if (arg(i).kind != Arg::name) reject("expected a register as the result of", word_);
  return result(arg(i).text);
}

Operand Builder::constant(u64 value) {
  const auto [entry, is_new] = module.constants.try_emplace(value);
  if (is_new) entry->second.fill(value);
  return Operand(&entry->second);
}

Operand Builder::temporary() {
  registers_.emplace_back();
  return use(registers_.size() - 1, true);
}

void Builder::address(Instr& access, const Arg& arg) {
  if (!arg.bracketed) reject("expected an address in brackets for", word_);
  Arg base = arg;
  base.value = 0;
  access.immediate = arg.value;
  const Symbol* symbol = arg.kind == Arg::name ? find(arg.text) : nullptr;
  if (symbol && symbol->kind == Symbol::variable) {
    if (access.space == Space::generic || access.space == Space::param)
      access.space = symbol->space;
  } else if (access.space == Space::param && !function.is_kernel) {
    access.space = Space::local;
  }
  access.narrow = symbol && is_register(*symbol) && symbol->type.bits < 64;
  if (symbol && symbol->space == Space::local) {
    access.op[0] = Operand(0u);
    access.immediate += symbol->value;
  } else {
    access.op[0] = source(base, kU64);
  }
}

Instr& Builder::emit(Instr instr) {
  instr.guard = common_.guard;
  instr.guard_flip = common_.guard_flip;
  instr.line = common_.line;
  instr.weight = std::exchange(common_.weight, 0);
  if (instr.flow == Flow::branch || instr.flow == Flow::table) block_++;
  return function.code.emplace_back(instr);
}

Instr& Builder::emit(Exec exec, std::initializer_list<Operand> operands) {
  Instr instr;
  instr.exec = exec;
  std::copy(operands.begin(), operands.end(), instr.op);
  return emit(instr);
}

Instr& Builder::emit(Flow flow, std::initializer_list<Operand> operands) {
  Instr instr;
  instr.flow = flow;
  std::copy(operands.begin(), operands.end(), instr.op);
  return emit(instr);
}

Operand Builder::compute(Form form, std::initializer_list<Operand> inputs) {
  if (!form.exec) unknown();
  Instr& instr = emit(form.exec, {temporary()});
  std::copy(inputs.begin(), inputs.end(), instr.op + 1);
  return instr.op[0];
}

Instr Builder::lanewise(Form form) {
  if (!form.exec) unknown();
  expect_args(1 + form.arity);
  Instr instr;
  instr.exec = form.exec;
  for (size_t i = 0; i < form.arity; i++) instr.op[1 + i] = source(1 + i, form.inputs[i]);
  instr.op[0] = result(0);
  return instr;
}

void Builder::copy(Operand to, Operand from) { emit(copy_form().exec, {to, from}); }

void Builder::pin_guard() {
  if (!common_.guard) return;
  const Operand guard = std::exchange(common_.guard, {});
  common_.guard = compute(copy_form(), {guard});
}

void Builder::branch_to(std::string_view label) {
  fixups_.push_back({label, scope_, -1, u32(function.code.size()), common_.line});
  emit(Flow::branch);
}

}  // namespace gpusim
