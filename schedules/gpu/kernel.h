// What a GPU schedule is written with.
//
// A schedule describes the work of one block of kThreads threads. It learns its place in the grid,
// and all else, from fields of gpu::Arguments, and reaches tensors through load() and store(). So
// there is no Halide buffer, host code or runtime, and offsets can have 64 bits.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>

#include "Halide.h"
#include "runtime/tables/gpu_program.h"
#include "runtime/tables/tuning.h"
#include "schedules/gpu/machine.h"

// A field of gpu::Arguments, or its low part.
#define WIDEN_FIELD(kernel, type, member) (kernel).field(type, offsetof(gpu::Arguments, member))

namespace widen::gpu {

// Of a tensor's TensorArgument in Arguments.
constexpr size_t tensor_offset(int64_t tensor) {
  return offsetof(Arguments, tensors) + tensor * sizeof(TensorArgument);
}

class Kernel {
 public:
  // The calls that load() and store() make, which compile() turns into accesses.
  static constexpr const char *kLoad = "widen_load";
  static constexpr const char *kLoadWord = "widen_load_word";
  static constexpr const char *kStore = "widen_store";
  // The name of a Func that may call store() too. There it gives 0.
  static constexpr const char *kStoring = "storing";

  Kernel(const Spec &spec, const Machine &machine) : spec(spec), machine(machine) {}

  const Spec spec;
  const Machine &machine;
  bool is_strict = false;  // compile it with Target::StrictFloat
  int blocks_at_once = 1;  // on one multiprocessor, at least

  Conversions conversions() const { return machine.conversions(); }

  // Indices are unsigned, so that they wrap through negative strides.
  Halide::Type index_type() const { return Halide::UInt(machine.index_bits); }
  Halide::Expr index(const Halide::Expr &value) const { return Halide::cast(index_type(), value); }

  Halide::Expr field(Halide::Type type, size_t offset);
  Halide::Expr extent(int axis);
  // Of this block in the grid.
  Halide::Expr block(int axis);
  Halide::Expr stride(int tensor, int axis);
  // Of the element at x, y and this block's z.
  Halide::Expr offset(int tensor, const Halide::Expr &x, const Halide::Expr &y);
  // Where the index-th unit of this block lies, along x or y.
  Halide::Expr unit(const Halide::Expr &number, int axis);
  Halide::Expr has_unit(const Halide::Expr &number);
  Halide::Expr has_tensor(int tensor);

  // 0 where `wanted` is false.
  static Halide::Expr load(int tensor, Halide::Type type, const Halide::Expr &offset,
                           const Halide::Expr &wanted);
  // The same, and 0 if the call has no such tensor.
  Halide::Expr load_optional(int tensor, Halide::Type type, const Halide::Expr &offset,
                             const Halide::Expr &wanted);
  // The part-th u32 of the index-th word, of 1 to 16 `bytes`. Packing in a loop asks for these one
  // turn early. It needs Machine::has_words.
  static Halide::Expr load_word(int tensor, int bytes, const Halide::Expr &index,
                                const Halide::Expr &part = 0);
  // The value of a kernel's last Func is a sum of these.
  static Halide::Expr store(int tensor, const Halide::Expr &offset, const Halide::Expr &value,
                            const Halide::Expr &wanted);

  // The last Func, over `thread` and then any loop of one thread. Funcs that the whole block
  // computes go at block_level(). Any of those that is stored in MemoryType::Register must have
  // the threads as its outer storage axes, and each thread then keeps only its own part.
  Halide::Func work{"work"};
  const Halide::Var thread{"thread"}, item{"item"};
  void define_work(const Halide::Expr &stores, const Halide::Expr &items = 1);
  Halide::LoopLevel block_level() const { return {work, Halide::Var::outermost()}; }
  Halide::LoopLevel thread_level() const { return {work, thread}; }

  // The Program and its code. `tile` is Program::tile.
  std::string compile(const std::string &name, int columns, int rows);

 private:
  std::map<std::string, Halide::Param<>> fields_;
};

// Each defines the kernel's work, and returns Program::tile.
std::pair<int, int> schedule_gemm(Kernel &kernel, int variant, const Tuning &tuning);
std::pair<int, int> schedule_reduce(Kernel &kernel, int variant, const Tuning &tuning);
std::pair<int, int> schedule_cast(Kernel &kernel, int variant, const Tuning &tuning);
std::pair<int, int> schedule_block_cast(Kernel &kernel);
std::pair<int, int> schedule_rows(Kernel &kernel, int variant, const Tuning &tuning);
std::pair<int, int> schedule_attention(Kernel &kernel, int variant, const Tuning &tuning);

}  // namespace widen::gpu
