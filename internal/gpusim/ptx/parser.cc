// The directives and declarations of a PTX module.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "machine/memory.h"
#include "ptx/builder.h"

namespace gpusim {
namespace {

struct Declaration {
  std::string_view name;
  Type type;
  u32 align = 0;
  u64 element = 0;  // bytes
  u64 count = 1;    // 0 for []
  u32 range = 0;    // the N of %r<N>
  bool in_register = false;

  u64 size() const { return element * count; }
};

class Parser {
 public:
  Parser(Module& module, Memory& memory) : module_(module), memory_(memory), in_(module.text) {}

  void run() {
    try {
      if (in_.peek() != ".version") reject("PTX starts with .version, not", in_.peek());
      while (!in_.peek().empty()) directive();
      for (Function& function : module_.functions) {
        if (function.is_kernel && !function.code.empty()) link_kernel(module_, function);
      }
    } catch (Error& error) {
      if (error.code != CUDA_ERROR_INVALID_PTX) throw;
      const std::string where =
          current_ ? (current_->is_kernel ? "kernel " : "function ") + current_->name + ", " : "";
      fail(error.code, "%sPTX line %u: %s\n    %s", where.c_str(), in_.line(),
           error.message.c_str(), module_.line_text(in_.line()).c_str());
    }
  }

 private:
  void directive() {
    const std::string_view word = in_.next();
    if (word == ".version") {
      module_.version = std::lround(10 * std::bit_cast<double>(in_.arg().bits_as(kF64)));
    } else if (word == ".target") {
      const std::string_view target = in_.next();
      if (!target.starts_with("sm_")) reject("unknown target", target);
      module_.target = std::atoi(std::string(target.substr(3)).c_str());
      while (in_.accept(",")) in_.next();
    } else if (word == ".address_size") {
      if (in_.integer() != 64) reject("only 64-bit addresses are covered");
    } else if (word == ".entry" || word == ".func") {
      function(word == ".entry");
    } else if (word == ".section") {
      while (in_.next() != "}") continue;
    } else if (word != ".visible" && word != ".weak" && word != ".extern" && word != ".common" &&
               !annotation(word) && !variables(word, nullptr)) {
      reject("unknown directive", word);
    }
  }

  bool annotation(std::string_view word) {
    if (word == ".file" || word == ".loc") {
      in_.skip_line();
    } else if (word == ".pragma") {
      skip_statement();
    } else {
      return false;
    }
    return true;
  }

  void skip_statement() {
    while (in_.next() != ";") continue;
  }

  // The attributes and type that precede one or more names.
  Declaration declaration_head() {
    Declaration head;
    u32 width = 1;
    bool pointee = false;  // after .ptr, a space and an alignment describe what is pointed at
    while (in_.peek().starts_with('.')) {
      for (std::string_view rest = in_.next(); !rest.empty();) {
        const std::string_view word = rest.substr(1, rest.find('.', 1) - 1);
        rest.remove_prefix(word.size() + 1);
        if (word == "align") {
          const u64 align = in_.integer();
          if (!std::has_single_bit(align) || align > 1 << 16) reject("bad alignment");
          if (!pointee) head.align = align;
        } else if (word == "v2" || word == "v4") {
          width = word[1] - '0';
        } else if (word == "ptr") {
          pointee = true;
        } else if (word == "reg" || word == "param") {
          head.in_register = word == "reg";
        } else if (const auto type = Type::named(word)) {
          head.type = *type;
        } else if (!pointee) {
          reject("unknown type or attribute", word);
        }
      }
    }
    if (!head.type.bits) reject("a declaration needs a type");
    head.element = (head.type.bits + 7) / 8 * width;
    head.align = std::max<u32>(head.align, head.element);
    return head;
  }

  Declaration declarator(Declaration d) {
    d.name = in_.next();
    if (in_.accept("<")) {
      d.range = in_.integer();
      in_.expect(">");
    }
    while (in_.accept("[")) {
      const u64 extent = in_.peek() == "]" ? 0 : in_.integer();
      if (u128{d.size()} * extent >> 31) reject("too large a variable:", d.name);
      d.count *= extent;
      in_.expect("]");
    }
    return d;
  }

  // Declares in `body`, or in the module if that is null.
  bool variables(std::string_view space, Builder* body) {
    const bool in_frame = space == ".reg" || space == ".local" || space == ".param";
    if (in_frame ? !body : space != ".global" && space != ".const" && space != ".shared") {
      return false;
    }
    const Declaration head = declaration_head();
    do {
      const Declaration d = declarator(head);
      if (space == ".reg") {
        body->declare_registers(d.name, d.type, d.range);
        continue;
      }
      const Symbol symbol = in_frame ? local_symbol(d, body->reserve_local(d.size(), d.align))
                            : space == ".shared" ? shared_variable(d)
                                                 : device_variable(d, space == ".const");
      if (body) {
        body->declare(d.name, symbol);
      } else {
        globals_.insert_or_assign(d.name, symbol);
      }
    } while (in_.accept(","));
    in_.expect(";");
    return true;
  }

  static Symbol local_symbol(const Declaration& d, Slot slot) {
    return {Symbol::variable, Space::local, d.type, slot.offset, slot.size};
  }

  Symbol shared_variable(const Declaration& d) {
    u64 number = kDynamicShared;
    if (d.count) {
      number = module_.shared.size();
      module_.shared.push_back({u32(d.size()), d.align});
    }
    if (number >> (32 - kSharedOffsetBits)) reject("too many shared variables at", d.name);
    return {Symbol::variable, Space::shared, d.type, number << kSharedOffsetBits, d.size()};
  }

  Symbol device_variable(const Declaration& d, bool constant) {
    std::string bytes;
    if (in_.accept("=")) initialiser(d.type, bytes);
    if (d.count && bytes.size() > d.size()) reject("too many initial values for", d.name);
    if (d.count) bytes.resize(d.size());  // PTX starts variables at zero
    if (bytes.empty()) reject("unresolved external variable", d.name);
    Allocation& place = memory_.allocate(Allocation::variable, bytes.size(), &module_);
    place.read_only = constant;
    std::memcpy(place.overwrite(0, bytes.size()), bytes.data(), bytes.size());
    module_.variables.emplace(d.name, Module::Variable{place.address, place.size});
    return {Symbol::variable, constant ? Space::constant : Space::global, d.type, place.address,
            place.size};
  }

  void initialiser(Type type, std::string& bytes) {
    if (in_.accept("{")) {
      do initialiser(type, bytes);
      while (in_.accept(","));
      return in_.expect("}");
    }
    const u128 value = initial_value(type);
    bytes.append(reinterpret_cast<const char*>(&value), type.bits / 8);
  }

  // A literal, name+offset, generic(name)+offset, or 0xFF00(...) for one byte of such an address.
  u64 initial_value(Type type) {
    const Arg value = in_.arg();
    if (in_.accept("(")) {
      const u64 inner = initial_value(kU64);
      in_.expect(")");
      if (value.value) return (inner & value.value) >> std::countr_zero(value.value);
      return inner + (in_.accept("+") ? in_.integer() : 0);
    }
    if (value.kind != Arg::name) return value.bits_as(type);
    const auto found = globals_.find(value.text);
    if (found == globals_.end()) reject("unknown name", value.text);
    return found->second.value + value.value;
  }

  std::vector<Declaration> parameters() {
    std::vector<Declaration> list;
    if (!in_.accept("(")) return list;
    while (!in_.accept(")")) {
      if (!list.empty()) in_.expect(",");
      list.push_back(declarator(declaration_head()));
    }
    return list;
  }

  Function& declare_function(std::string_view name) {
    const u64 address = kFunctionWindow + module_.functions.size();
    const auto [entry, is_new] =
        globals_.try_emplace(name, Symbol{.kind = Symbol::function, .value = address});
    if (entry->second.kind != Symbol::function) reject("second definition of", name);
    if (is_new) module_.functions.emplace_back().address = address;
    return module_.functions[entry->second.value - kFunctionWindow];
  }

  void function(bool is_kernel) {
    const std::vector<Declaration> results = parameters();
    const std::string_view name = in_.next();
    Function& f = declare_function(name);
    if (!f.code.empty()) reject("second definition of", name);
    current_ = &f;
    f.name = name;
    f.line = in_.line();
    f.is_kernel = is_kernel;
    const std::vector<Declaration> params = parameters();
    while (in_.peek().starts_with('.')) tuning(f);
    if (!in_.accept(";")) {
      Builder body(module_, globals_, f);
      for (const Declaration& d : results) f.results.push_back(frame_parameter(body, d, true));
      for (const Declaration& d : params) {
        f.params.push_back(is_kernel ? kernel_parameter(body, d) : frame_parameter(body, d, false));
      }
      in_.expect("{");
      statements(body);
      body.finish(in_.line());
    }
    current_ = nullptr;
  }

  void tuning(Function& f) {
    const std::string_view word = in_.next();
    if (word == ".maxntid" || word == ".reqntid") {
      Dim3 extent{u32(in_.integer())};
      if (in_.accept(",")) extent.y = in_.integer();
      if (in_.accept(",")) extent.z = in_.integer();
      f.max_threads = std::min<u64>(f.max_threads, extent.count());
      if (word == ".reqntid") f.required_block = extent;
    } else if (word == ".minnctapersm" || word == ".maxnctapersm" || word == ".maxnreg") {
      in_.integer();
    } else if (word != ".noreturn" && !annotation(word)) {
      reject("unknown directive", word);
    }
  }

  static Slot kernel_parameter(Builder& body, const Declaration& d) {
    Function& f = body.function;
    const Slot slot{u32(align_up(f.param_bytes, d.align)), u32(d.size())};
    f.param_bytes = slot.offset + slot.size;
    f.param_align = std::max(f.param_align, d.align);
    const u32 limit = body.module.version >= 81 ? 32764 : 4352;
    if (f.param_bytes > limit) reject(format("parameters take more than %u bytes", limit));
    body.declare(d.name, {Symbol::variable, Space::param, d.type, slot.offset, slot.size});
    return slot;
  }

  static Slot frame_parameter(Builder& body, const Declaration& d, bool is_result) {
    const Slot slot = body.reserve_local(d.size(), d.align);
    if (d.in_register) {
      body.declare_registers(d.name, d.type, 0);
      body.bind_register(d.name, slot, is_result);
    } else {
      body.declare(d.name, local_symbol(d, slot));
    }
    return slot;
  }

  // Up to and including the closing brace.
  void statements(Builder& body) {
    while (!in_.accept("}")) {
      std::optional<Arg> guard;
      if (in_.accept("@")) guard = in_.arg();
      const std::string_view word = in_.next();
      const u32 line = in_.line();
      if (word == "{") {
        body.open_scope();
        statements(body);
        body.close_scope();
      } else if (word.starts_with('.')) {
        if (!annotation(word) && !variables(word, &body)) reject("unknown directive", word);
      } else if (in_.accept(":")) {
        label(body, word);
      } else if (word != ";") {
        std::vector<Arg> args;
        while (!in_.accept(";")) {
          if (!args.empty()) in_.expect(",");
          args.push_back(in_.arg());
        }
        body.statement(line, guard ? &*guard : nullptr, word, std::move(args));
      }
    }
  }

  void label(Builder& body, std::string_view name) {
    if (in_.accept(".branchtargets")) {
      std::vector<std::string_view> labels;
      do labels.push_back(in_.next());
      while (in_.accept(","));
      in_.expect(";");
      body.declare_table(name, labels);
    } else if (in_.accept(".callprototype") || in_.accept(".calltargets")) {
      skip_statement();  // an indirect call is checked against its callee when it runs
    } else {
      body.declare_label(name);
    }
  }

  Module& module_;
  Memory& memory_;
  Lexer in_;
  Symbols globals_;
  const Function* current_ = nullptr;
};

}  // namespace

void parse(Module& module, Memory& memory) { Parser(module, memory).run(); }

std::string Module::line_text(u32 line) const {
  size_t start = 0;
  for (; line > 1; line--) start = std::min(text.find('\n', start), text.size() - 1) + 1;
  start = std::min(text.find_first_not_of(" \t", start), text.size());
  return text.substr(start, std::min<size_t>(text.find('\n', start) - start, 200));
}

}  // namespace gpusim
