// Builder turns one function's statements into instructions. The parser gives it names and
// statements; the decoders in isa/ ask it for operands and emit through it.
#pragma once

#include <initializer_list>
#include <span>
#include <unordered_map>

#include "ptx/lexer.h"
#include "ptx/program.h"

namespace gpusim {

struct Symbol {
  enum Kind { reg, reg_range, variable, function, label, table } kind;
  Space space = Space::generic;  // a device function's parameters are `local`
  Type type = {};
  u64 value = 0;  // register number, address, or index of an instruction or table
  u64 size = 0;   // bytes, or registers in a range
};

using Symbols = std::unordered_map<std::string_view, Symbol>;

// Form is an operation on each lane, with the types of its inputs.
struct Form {
  Exec exec = nullptr;
  u8 arity = 0;
  Type inputs[4] = {};
};

class Builder {
 public:
  Builder(Module& module, const Symbols& globals, Function& function);

  // For the parser.
  void open_scope();
  void close_scope();
  void declare(std::string_view name, Symbol symbol);
  void declare_registers(std::string_view name, Type type, u32 range);
  void declare_table(std::string_view name, const std::vector<std::string_view>& labels);
  void declare_label(std::string_view name);
  // A .reg parameter travels through a slot, like any other.
  void bind_register(std::string_view name, Slot slot, bool is_result);
  Slot reserve_local(u32 size, u32 align);
  void statement(u32 line, const Arg* guard, std::string_view word, std::vector<Arg> args);
  void finish(u32 line);

  // The statement being decoded. Each modifier must be taken, or the statement is unknown.
  std::string_view opcode() const { return opcode_; }
  bool take(std::string_view modifier);
  int take_one(std::initializer_list<std::string_view> modifiers);  // its index, or -1
  Type take_type();
  Space take_space();
  bool is_float() const;
  [[noreturn]] void unknown() const;
  size_t arg_count() const { return args_.size(); }
  void expect_args(size_t count) const;
  const Arg& arg(size_t i) const;

  // Operands. `half` picks the upper 64 bits of a .b128 register.
  const Symbol* find(std::string_view name) const;
  Operand source(const Arg& arg, Type type, int half = 0);
  Operand source(size_t i, Type type) { return source(arg(i), type); }
  Operand result(std::string_view name, int half = 0);  // a sink if the name is "_" or empty
  Operand result(size_t i);
  Operand constant(u64 value);
  Operand temporary();
  Operand carry() const { return Operand(1u); }
  void address(Instr& access, const Arg& arg);  // sets op[0], immediate, narrow and space

  Instr& emit(Instr instr);
  Instr& emit(Exec exec, std::initializer_list<Operand> operands);
  Instr& emit(Flow flow, std::initializer_list<Operand> operands = {});
  Operand compute(Form form, std::initializer_list<Operand> inputs);  // into a temporary
  Instr lanewise(Form form);  // the statement as "result, inputs...", not yet emitted
  void apply(Form form) { emit(lanewise(form)); }
  void copy(Operand to, Operand from);
  void pin_guard();  // for a statement that may overwrite its guard before its last step
  void branch_to(std::string_view label);
  void store_results();

  Module& module;
  Function& function;

 private:
  struct Scope {
    Symbols symbols;
    int parent;
    u32 local_top;
  };
  // Register tracks where a virtual register is used. One that is written and read within a single
  // basic block shares its row with others, which keeps a warp's frame in the cache.
  struct Register {
    bool lasting = false;
    u32 block = 0, first = 0, last = 0;  // statements, counted from 1
  };
  struct Fixup {
    std::string_view label;
    int scope, table;  // table is -1 for a branch
    u32 index, line;
  };

  const Symbol* find(std::string_view name, int scope, u32* index) const;
  Operand use(u32 number, bool overwrites);
  void resolve_labels();
  void assign_rows();

  const Symbols& globals_;
  std::vector<Scope> scopes_;
  int scope_ = -1;
  u32 local_top_ = 0, block_ = 0, statement_ = 0;
  std::vector<Register> registers_{{true}, {true}};  // the frame's address, and the carry flag
  std::vector<Fixup> fixups_;
  std::vector<std::pair<std::string_view, Slot>> result_registers_;

  Instr common_;  // the guard, line and weight of the next step
  std::string_view word_, opcode_;
  std::vector<std::string_view> modifiers_;
  std::vector<Arg> args_;
};

}  // namespace gpusim
