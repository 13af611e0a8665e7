#include "schedules/cuda/mma.h"

#include <map>
#include <regex>
#include <stdexcept>

#include "generators/formats/conversions.h"

namespace widen::gpu {
namespace {

using namespace Halide;
using namespace Halide::Internal;

// The sums that one loop over `member` updates.
class WarpTile : public IRVisitor {
 public:
  bool empty() const { return sums_.empty(); }
  int depth() const { return kMmaBytes / info(a_type_).bytes(); }

  Stmt by_instructions() const {
    std::vector<Stmt> all;
    for (const auto &[at, store] : sums_) {
      if (at.first % 2 == 0 && at.second % 2 == 0) all.push_back(instruction(at.first, at.second));
    }
    Stmt body = Block::make(all);
    for (const auto &[name, share] : shares_) {
      if (stmt_uses_var(body, name)) body = LetStmt::make(name, share, body);
    }
    return body;
  }

 private:
  using IRVisitor::visit;

  static std::string share_name(const char *side, int own) { return side + std::to_string(own); }

  void visit(const For * /*inner loop*/) override {}
  void visit(const LetStmt *let) override {
    substitute(let->name, let->value, let->body).accept(this);
  }
  void visit(const Store *store) override {
    row_ = column_ = -1;
    substitute_in_all_lets(store->value).accept(this);
    if (row_ >= 0 && column_ >= 0) sums_[{row_, column_}] = store;
  }
  void visit(const Call *call) override {
    const bool is_row = call->name == kRowInWarp;
    if (!is_row && call->name != kColumnInWarp) return IRVisitor::visit(call);
    const int own = static_cast<int>(as_const_int(call->args[1]).value());
    (is_row ? row_ : column_) = own;
    (is_row ? a_type_ : b_type_) = static_cast<widen_type>(as_const_int(call->args[3]).value());
    shares_[share_name(is_row ? kRowInWarp : kColumnInWarp, own)] = call->args[0];
  }

  // The hardware takes other k from each lane than these, but the same ones of A and of B.
  Expr word(const char *side, int own, int half) const {
    const std::string name = share_name(side, own);
    if (shares_.count(name) == 0) return make_zero(UInt(32));
    return cast<uint32_t>(Variable::make(UInt(64), name) >> 32 * half);
  }

  // With the instruction's shape and types.
  std::string function_name() const {
    const auto named = [](widen_type type) { return type == WIDEN_I8 ? "s8" : info(type).name; };
    return "widen_mma_" + std::to_string(depth()) + (is_float(a_type_) ? "_f32_" : "_s32_") +
           named(a_type_) + "_" + named(b_type_);
  }

  // A last row or column may lack its partner.
  Stmt instruction(int row, int column) const {
    std::vector<Expr> operands = {word(kRowInWarp, row, 0),       word(kRowInWarp, row + 1, 0),
                                  word(kRowInWarp, row, 1),       word(kRowInWarp, row + 1, 1),
                                  word(kColumnInWarp, column, 0), word(kColumnInWarp, column, 1)};
    const std::string name = unique_name("four_sums");
    const Expr results = Variable::make(UInt(32, 4), name);
    std::vector<Stmt> stores;
    for (int at = 0; at < 4; ++at) {
      const auto found = sums_.find({row + at / 2, column + at % 2});
      operands.push_back(make_zero(UInt(32)));
      if (found == sums_.end()) continue;
      const Store *sum = found->second.as<Store>();
      const Type type = sum->value.type();
      operands.back() = bits_of(Load::make(type, sum->name, sum->index, {}, {}, const_true(), {}));
      stores.push_back(Store::make(sum->name,
                                   reinterpret(type, Shuffle::make_extract_element(results, at)),
                                   sum->index, {}, const_true(), {}));
    }
    // Halide has no structs, and would call a function of vectors once for each lane.
    const Expr call = Call::make(UInt(128), function_name(), operands, Call::Extern);
    return LetStmt::make(name, Reinterpret::make(UInt(32, 4), call), Block::make(stores));
  }

  std::map<std::pair<int, int>, Stmt> sums_;
  std::map<std::string, Expr> shares_;
  widen_type a_type_ = WIDEN_NO_TYPE, b_type_ = WIDEN_NO_TYPE;
  int row_ = -1, column_ = -1;
};

class CallTensorCores : public IRMutator {
  using IRMutator::visit;

  Stmt visit(const For *loop) override {
    WarpTile tile;
    loop->body.accept(&tile);
    return tile.empty() ? IRMutator::visit(loop) : tile.by_instructions();
  }
};

// LLVM's parameters become registers, and the call between them the instruction.
std::string as_instruction(std::string call) {
  static const std::pair<std::regex, const char *> kRewritings[] = {
      {std::regex(R"(\.param [^;]*retval0[^;]*;)"), ".reg .b32 sum<4>;"},
      {std::regex(R"(\.param \.b32)"), ".reg .b32"},
      {std::regex(R"(st\.param\.b32\s+\[(param\d)\])"), "mov.b32 $1"},
      {std::regex(R"(call\.uni[^;]*widen_mma_(\d+)_(.32)_(\w+)_(\w+)[^;]*;)"),
       "mma.sync.aligned.m16n8k$1.row.col.$2.$3.$4.$2 {sum0, sum1, sum2, sum3}, "
       "{param0, param1, param2, param3}, {param4, param5}, {param6, param7, param8, param9};"},
      {std::regex(R"(ld\.param\.v2\.b64\s+\{(%\w+), (%\w+)\}, \[retval0\];)"),
       "mov.b64 $1, {sum0, sum1};\n\tmov.b64 $2, {sum2, sum3};"}};
  for (const auto &[from, to] : kRewritings) call = std::regex_replace(call, from, to);
  if (call.find("retval") != std::string::npos || call.find(".param") != std::string::npos)
    throw std::logic_error("LLVM wrote a call that is not understood: " + call);
  return call;
}

}  // namespace

Stmt call_tensor_cores(const Stmt &kernel) {
  return CallTensorCores().mutate(kernel);
}

std::string inline_tensor_cores(const std::string &ptx) {
  if (ptx.find("widen_mma") == std::string::npos) return ptx;
  size_t done = ptx.find(".extern .func");
  std::string result = ptx.substr(0, done);
  done = ptx.find(';', done) + 1;
  for (size_t start; (start = ptx.find("{ // callseq", done)) != std::string::npos;) {
    const size_t end = ptx.find("} // callseq", start);
    result += ptx.substr(done, start - done) + as_instruction(ptx.substr(start, end - start));
    done = end;
  }
  return result + ptx.substr(done);
}

}  // namespace widen::gpu
