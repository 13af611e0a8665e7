#include <algorithm>
#include <map>
#include <utility>

#include "schedules/gpu/lowering.h"

namespace widen::gpu {
namespace {

using namespace Halide;
using namespace Halide::Internal;

class FetchAhead : public IRMutator {
 public:
  explicit FetchAhead(std::string load) : load_(std::move(load)) {}

 private:
  using IRMutator::visit;

  // The loads of one path through a Func.
  struct Path {
    std::vector<Stmt> fetches;
    std::map<Expr, int, IRDeepCompare> registers;
    int used = 0;

    Stmt fetch() const { return fetches.empty() ? Evaluate::make(0) : Block::make(fetches); }
  };

  struct Loop {
    const For *node = nullptr;
    std::string registers = unique_name("ahead");
    std::vector<std::pair<std::string, Expr>> lets = {};
    bool in_func = false;
    Path path = {};
    std::vector<Stmt> first_fetches = {};
  };

  Expr without_lets(Expr value) const {
    for (auto let = loop_.lets.rbegin(); let != loop_.lets.rend(); ++let)
      value = substitute(let->first, let->second, value);
    return value;
  }

  template <typename Let>
  auto visit_let(const Let *let) {
    const Expr value = mutate(let->value);
    loop_.lets.emplace_back(let->name, value);
    const auto body = mutate(let->body);
    loop_.lets.pop_back();
    return Let::make(let->name, value, body);
  }
  Expr visit(const Let *let) override { return visit_let(let); }
  Stmt visit(const LetStmt *let) override { return visit_let(let); }

  Expr visit(const Call *call) override {
    if (call->name != load_ || !loop_.in_func) return IRMutator::visit(call);
    Path &path = loop_.path;
    const auto [found, is_new] = path.registers.try_emplace(without_lets(call), path.used);
    if (is_new) {
      path.fetches.push_back(
          Store::make(loop_.registers, found->first, path.used++, {}, const_true(), {}));
    }
    return Load::make(call->type, loop_.registers, found->second, {}, {}, const_true(), {});
  }

  // The two sides share their registers.
  Stmt visit(const IfThenElse *branch) override {
    Path before = std::exchange(loop_.path, {{}, {}, loop_.path.used});
    const Stmt taken = mutate(branch->then_case);
    const Path first = std::exchange(loop_.path, {{}, {}, before.used});
    const Stmt other = mutate(branch->else_case);
    const Path second = std::exchange(loop_.path, std::move(before));
    if (!first.fetches.empty() || !second.fetches.empty()) {
      loop_.path.fetches.push_back(
          IfThenElse::make(without_lets(branch->condition), first.fetch(), second.fetch()));
    }
    loop_.path.used = std::max(first.used, second.used);
    return IfThenElse::make(branch->condition, taken, other);
  }

  Stmt fetch_for(const Expr &turn, const Stmt &fetch) const {
    const For &loop = *loop_.node;
    return IfThenElse::make(turn < loop.min + loop.extent, substitute(loop.name, turn, fetch));
  }

  Stmt visit(const ProducerConsumer *func) override {
    if (!func->is_producer || loop_.node == nullptr || loop_.in_func) return IRMutator::visit(func);
    loop_.in_func = true;
    Stmt packing = IRMutator::visit(func);
    loop_.in_func = false;
    const Path path = std::exchange(loop_.path, {{}, {}, loop_.path.used});
    if (path.fetches.empty()) return packing;
    loop_.first_fetches.push_back(fetch_for(loop_.node->min, path.fetch()));
    const Expr next = Variable::make(Int(32), loop_.node->name) + 1;
    return Block::make(packing, fetch_for(next, path.fetch()));
  }

  Stmt visit(const For *node) override {
    Loop outer = std::exchange(loop_, {node->for_type == ForType::Serial ? node : nullptr});
    Stmt body = IRMutator::visit(node);
    Loop own = std::exchange(loop_, std::move(outer));
    if (own.first_fetches.empty()) return body;
    own.first_fetches.push_back(body);
    return Allocate::make(own.registers, UInt(32), MemoryType::Stack, {own.path.used}, const_true(),
                          Block::make(own.first_fetches));
  }

  const std::string load_;
  Loop loop_;
};

}  // namespace

Stmt fetch_ahead(const Stmt &kernel, const std::string &load) {
  return FetchAhead(load).mutate(kernel);
}

}  // namespace widen::gpu
