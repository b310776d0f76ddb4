// What is worked out from the control-flow graph and the call graph.
#include <algorithm>

#include "ptx/lexer.h"
#include "ptx/program.h"

namespace gpusim {
namespace {

// Ranker orders basic blocks so that lanes which always run the lowest rank reconverge early,
// wherever the compiler happened to place the blocks. The order is topological over strongly
// connected components, and recursively so within each loop once its head is removed. The head
// comes last in its loop: lanes wait there until all of them have finished the iteration.
class Ranker {
 public:
  explicit Ranker(Function& function) : code_(function.code) {
    code_[0].mark = Mark::leader;
    for (u32 i = 0; i < code_.size(); i++) {
      if (!ends_block(code_[i])) continue;
      for (u32 next : successors(function, i)) code_[next].mark = Mark::leader;
      if (i + 1 < code_.size()) code_[i + 1].mark = Mark::leader;
    }
    std::vector<u32> node_at(code_.size());
    for (u32 i = 0; i < code_.size(); i++) {
      if (code_[i].mark == Mark::leader) nodes_.emplace_back().begin = i;
      nodes_.back().end = i + 1;
      node_at[i] = nodes_.size() - 1;
    }
    for (Node& node : nodes_) {
      for (u32 next : successors(function, node.end - 1)) node.next.push_back(node_at[next]);
    }
    rank_ = code_.size();
    visit(0);
  }

 private:
  static constexpr u32 kPlaced = ~0u;
  struct Node {
    u32 begin = 0, end = 0, number = 0;
    std::vector<u32> next;
  };

  static bool ends_block(const Instr& instr) {
    return instr.flow == Flow::branch || instr.flow == Flow::table || instr.flow == Flow::ret ||
           instr.flow == Flow::exit;
  }

  static std::vector<u32> successors(const Function& function, u32 i) {
    const Instr& instr = function.code[i];
    std::vector<u32> next;
    if (instr.flow == Flow::branch) next = {instr.target};
    if (instr.flow == Flow::table) next = function.tables[instr.target];
    if (instr.guard || !ends_block(instr)) next.push_back(i + 1);
    return next;
  }

  // Tarjan's algorithm, which finds components last first; ranks are therefore given downwards.
  u32 visit(u32 n) {
    Node& node = nodes_[n];
    stack_.push_back(n);
    node.number = ++numbered_;
    u32 low = kPlaced;
    for (u32 next : node.next) {
      low = std::min(low, nodes_[next].number ? nodes_[next].number : visit(next));
    }
    if (low < node.number) return low;
    const bool loops = low == node.number;
    for (; stack_.back() != n; stack_.pop_back()) nodes_[stack_.back()].number = 0;
    stack_.pop_back();
    node.number = kPlaced;
    for (u32 i = node.end; i-- > node.begin;) code_[i].rank = --rank_;
    if (loops) code_[node.begin].mark = Mark::loop_head;
    for (u32 next : node.next) {
      if (!nodes_[next].number) visit(next);
    }
    return kPlaced;
  }

  std::vector<Instr>& code_;
  std::vector<Node> nodes_;
  std::vector<u32> stack_;
  u32 numbered_ = 0, rank_ = 0;
};

// The stack that a thread gets on top of its known frames when calls are recursive or indirect.
constexpr u32 kOpenStack = 4096;

struct Linker {
  const Module& module;
  Function& kernel;
  std::map<const Function*, u32> stack = {};

  // Places the function's shared variables and returns the stack that it needs.
  u32 reach(const Function& f) {
    if (const auto [known, is_new] = stack.try_emplace(&f, kOpenStack); !is_new) {
      return known->second;
    }
    for (u32 number : f.shared_used) {
      const auto [size, align] = module.shared[number];
      if (kernel.shared[number].size || !size) continue;
      kernel.shared[number] = {u32(align_up(kernel.shared_bytes, align)), size};
      kernel.shared_bytes = kernel.shared[number].offset + size;
      if (kernel.shared_bytes > kDefaultSharedLimit) {
        reject(format("kernel %s (line %u) has more than %u bytes of static shared memory",
                      kernel.name.c_str(), kernel.line, kDefaultSharedLimit));
      }
    }
    u32 deepest = 0;
    for (const Call& call : f.calls) {
      if (call.callee) {
        if (call.callee->code.empty()) reject("unresolved function", call.callee->name);
        deepest = std::max(deepest, reach(*call.callee));
        continue;
      }
      for (const Function& any : module.functions) {
        if (!any.is_kernel) deepest = std::max(deepest, reach(any));
      }
    }
    return stack[&f] = f.frame_bytes + deepest;
  }
};

}  // namespace

void rank_code(Function& function) { Ranker{function}; }

void link_kernel(const Module& module, Function& kernel) {
  kernel.shared.resize(module.shared.size());
  kernel.stack_bytes = Linker{module, kernel}.reach(kernel);
}

}  // namespace gpusim
