#include <stdexcept>

#include "runtime/tables/gpu_program.h"
#include "schedules/gpu/lowering.h"

namespace widen::gpu {
namespace {

using namespace Halide;
using namespace Halide::Internal;

class KeepOwnRegisters : public IRMutator {
  using IRMutator::visit;

  Stmt visit(const Store *store) override {
    if (!own_sizes_.contains(store->name)) return IRMutator::visit(store);
    return Store::make(store->name, mutate(store->value), own_index(store->name, store->index), {},
                       store->predicate, {});
  }

  Expr visit(const Load *load) override {
    if (!own_sizes_.contains(load->name)) return IRMutator::visit(load);
    return Load::make(load->type, load->name, own_index(load->name, load->index), {}, {},
                      load->predicate, {});
  }

  Stmt visit(const Allocate *room) override {
    if (room->memory_type != MemoryType::Register) return IRMutator::visit(room);
    const int size = room->constant_allocation_size() / kThreads;
    const ScopedBinding<int> binding(own_sizes_, room->name, size);
    return Allocate::make(room->name, room->type, room->memory_type, {size}, room->condition,
                          mutate(room->body));
  }

  Expr own_index(const std::string &name, Expr index) {
    for (auto let = lets_.rbegin(); let != lets_.rend(); ++let) {
      if (expr_uses_var(index, (*let)->name))
        index = substitute((*let)->name, (*let)->value, index);
    }
    index = simplify(index % own_sizes_.get(name));
    if (!is_const(index)) throw std::logic_error(name + " is not indexed by constants");
    return index;
  }

  Stmt visit(const LetStmt *let) override {
    lets_.push_back(let);
    const Stmt body = mutate(let->body);
    lets_.pop_back();
    return stmt_uses_var(body, let->name) ? LetStmt::make(let->name, mutate(let->value), body)
                                          : body;
  }

  Stmt visit(const Atomic *atomic) override { return mutate(atomic->body); }

  Scope<int> own_sizes_;
  std::vector<const LetStmt *> lets_;
};

}  // namespace

Stmt keep_own_registers(const Stmt &kernel) {
  return KeepOwnRegisters().mutate(kernel);
}

}  // namespace widen::gpu
