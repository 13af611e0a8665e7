#include <map>
#include <string>
#include <utility>

#include "schedules/gpu/whole.h"

namespace widen::gpu {
namespace {

using namespace Halide;
using namespace Halide::Internal;

class BufferArguments : public IRVisitor {
 public:
  std::map<std::string, Expr> found;

 private:
  using IRVisitor::visit;

  void visit(const Variable *op) override {
    if (op->param.defined() && op->name == op->param.name() + ".buffer") found[op->name] = op;
  }
};

Expr call(Type type, const char *name, const std::vector<Expr> &arguments) {
  return Call::make(type, name, arguments, Call::Extern);
}

// The work gets a copy of the halide_buffer_t, since other threads may be reading the caller's.
Stmt with_stand_in(const Expr &given, bool is_output, Stmt work) {
  const Variable &argument = *given.as<Variable>();
  const int rank = argument.param.dimensions();
  const std::string copy_name = argument.name + ".stand_in";
  const std::string wanted_name = argument.name + ".on_host";
  const Expr copy = Variable::make(given.type(), copy_name);
  const Expr wanted = Variable::make(Bool(), wanted_name);
  const auto on_stack = [](Type type, const Expr &bytes) {
    return Call::make(type, Call::alloca, {bytes}, Call::Intrinsic);
  };

  const Expr shape = on_stack(type_of<halide_dimension_t *>(),
                              rank * static_cast<int>(sizeof(halide_dimension_t)));
  const Stmt prepare = Block::make(
      {Evaluate::make(call(given.type(), Call::buffer_init_from_buffer, {copy, shape, given})),
       Evaluate::make(call(Int(32), Call::buffer_set_host_dirty, {copy, make_bool(!is_output)})),
       Evaluate::make(Call::make(Handle(), Call::register_destructor,
                                 {Expr("halide_device_free_as_destructor"), copy},
                                 Call::Intrinsic))});
  // It takes the argument's own name, by which the launches will refer to it.
  work = LetStmt::make(argument.name, Select::make(wanted, copy, given), work);
  if (is_output) {
    const std::string name = unique_name('s');
    const Expr status = Variable::make(Int(32), name);
    const Stmt fetch = LetStmt::make(name, call(Int(32), "halide_copy_to_host", {copy}),
                                     AssertStmt::make(status == 0, status));
    work = Block::make(work, IfThenElse::make(wanted, fetch));
  }
  const Expr on_host = call(UInt(64), Call::buffer_get_device, {given}) == 0 &&
                       reinterpret<uint64_t>(call(Handle(), Call::buffer_get_host, {given})) != 0 &&
                       call(Int(32), Call::buffer_get_dimensions, {given}) == rank;
  work = Block::make(IfThenElse::make(wanted, prepare), work);
  const Expr bytes = Call::make(Int(32), Call::size_of_halide_buffer_t, {}, Call::Intrinsic);
  return LetStmt::make(copy_name, on_stack(given.type(), bytes),
                       LetStmt::make(wanted_name, on_host, work));
}

class CopyHostBuffers : public IRMutator {
 public:
  explicit CopyHostBuffers(std::string output) : output_(std::move(output)) {}

  using IRMutator::mutate;
  Stmt mutate(const Stmt &statement) override {
    // A pipeline begins by checking that no buffer is NULL.
    const Block *block = statement.as<Block>();
    if (block != nullptr && block->first.as<AssertStmt>() != nullptr)
      return Block::make(block->first, mutate(block->rest));
    BufferArguments arguments;
    statement.accept(&arguments);
    Stmt work = statement;
    for (const auto &[name, given] : arguments.found)
      work = with_stand_in(given, name == output_ + ".buffer", work);
    return work;
  }

 private:
  const std::string output_;
};

}  // namespace

void copy_host_buffers(Halide::Pipeline &pipeline) {
  const std::string output = pipeline.outputs().front().output_buffer().name();
  pipeline.add_custom_lowering_pass(new CopyHostBuffers(output));
}

}  // namespace widen::gpu
