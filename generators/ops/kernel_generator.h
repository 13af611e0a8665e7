// What the Generator classes share: reading a spec and a machine from their parameters.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string>

#include "Halide.h"
#include "generators/formats/conversions.h"
#include "generators/ops/autoscheduled.h"
#include "generators/ops/spec_parser.h"
#include "schedules/cpu/instructions.h"
#include "schedules/gpu/whole.h"
#include "schedules/lowering/cpu.h"
#include "schedules/lowering/intrinsics.h"

namespace widen {

// The machine of the target named `level`; if that is empty, the best that `target` can run.
Machine choose_machine(const std::string &level, const Halide::Target &target);

// With no `variant`, a generator makes one whole, threaded Halide pipeline. With one, it makes that
// serial pipeline of Widen's runtime, whose first argument is a PipelineScratch.
// Only if it `kIsPortable` can that whole pipeline be for a GPU or an autoscheduler.
template <typename Derived, Kind kKind, bool kIsPortable = false>
class KernelGenerator : public Halide::Generator<Derived> {
 public:
  KernelGenerator() {
    auto parameter = keys_.begin();
    for (const SpecKey &key : spec_keys()) {
      std::string name = key.name;
      std::replace(name.begin(), name.end(), '-', '_');
      if (key.belongs_to(kKind)) parameter->emplace(name, "");
      ++parameter;
    }
  }

 protected:
  static constexpr int kWhole = -1;

  // Call first in configure(), before adding any input.
  void read_parameters() {
    spec_.kind = kKind;
    if (!spec_text_.value().empty()) spec_ = parse_spec(spec_text_);
    auto parameter = keys_.begin();
    for (const SpecKey &key : spec_keys()) {
      if (*parameter && !(*parameter)->value().empty())
        set_key(spec_, key.name, (*parameter)->value());
      ++parameter;
    }
    spec_ = completed(spec_);
    if (variant() == kWhole && level_.value().empty()) gpu_ = gpu::machine_for(this->get_target());
    const char *special = !kIsPortable              ? kKindNames[kKind]
                          : has_block_format(spec_) ? "block format"
                          : spec_.gate != 0         ? "gate"
                                                    : nullptr;
    if (special != nullptr && gpu_) {
      throw std::invalid_argument(std::string("here a GPU takes no ") + special +
                                  "; use a CPU, or `widen gen`");
    }
    if (special != nullptr && is_plain())
      throw std::invalid_argument(std::string("an autoscheduler takes no ") + special);
    machine_ = gpu_ ? machines().front() : choose_machine(level_, this->get_target());
    machine_ = tuned(machine_, {tile_rows_, tile_vectors_, prefetch_});
    if (variant() != kWhole) this->template add_input<Halide::Expr>("scratch", Halide::Handle());
  }

  void add_buffer(Halide::Parameter &slot, const std::string &name, widen_type type, int axes) {
    add_buffer(slot, name, storage_type(type), axes);
  }

  // Halide lets an input be used only in generate().
  void add_buffer(Halide::Parameter &slot, const std::string &name, Halide::Type type, int axes) {
    auto *input = this->template add_input<Halide::Buffer<>>(name, type, axes);
    bindings_.emplace_back([&slot, input, axes] {
      slot = Halide::ImageParam(*input).parameter();
      for (int axis = 0; axis < axes; ++axis) slot.set_min_constraint(axis, 0);
      if (axes == 1) slot.set_stride_constraint(0, {});
    });
  }

  void add_scalar(Halide::Expr &slot, const std::string &name, Halide::Type type) {
    auto *input = this->template add_input<Halide::Expr>(name, type);
    bindings_.emplace_back([&slot, input] { slot = *input; });
  }

  // Call first in generate(), to fill the slots of those.
  void bind_inputs() const {
    for (const auto &bind : bindings_) bind();
  }

  // Call last in generate().
  void add_lowering_passes() {
    Halide::Pipeline pipeline = this->get_pipeline();
    if (is_plain()) estimate_arguments(*this);
    if (gpu_) {
      lower_whole(pipeline, this->get_target(), *gpu_, spec_, !is_plain());
      // An autoscheduler may leave a sum on the host.
      return select_instructions(pipeline, machine_);
    }
    if (variant() != kWhole) allocate_from_scratch(pipeline, "scratch");
    if (!machine_.has_masks) branch_around_masks(pipeline);
    if (variant() != kWhole) widen_indices(pipeline);
    lower_intrinsics(pipeline);
    select_instructions(pipeline, machine_);
  }

  const Spec &spec() const { return spec_; }
  const Machine &machine() const { return machine_; }
  // Then the algorithm gets no schedule from here.
  bool is_plain() const { return this->using_autoscheduler(); }
  int variant() const { return variant_; }
  // If there is one, the whole pipeline runs on it, and machine() means nothing.
  const std::optional<gpu::Machine> &gpu_machine() const { return gpu_; }
  Conversions conversions() const {
    return gpu_ ? gpu_->conversions() : Conversions{machine_.has_f16, machine_.has_i64, true};
  }

 private:
  Halide::GeneratorParam<std::string> spec_text_{"spec", ""};
  Halide::GeneratorParam<std::string> level_{"level", ""};
  Halide::GeneratorParam<int> variant_{"variant", kWhole};
  Halide::GeneratorParam<int> tile_rows_{"tile_rows", 0, 0, 48};
  Halide::GeneratorParam<int> tile_vectors_{"tile_vectors", 0, 0, 16};
  Halide::GeneratorParam<int> prefetch_{"prefetch", 0, 0, kLongestPrefetch};
  // One for each key of the kind. Halide finds parameters only inside the object itself.
  std::array<std::optional<Halide::GeneratorParam<std::string>>, sizeof(Spec) / sizeof(int32_t)>
      keys_;
  std::vector<std::function<void()>> bindings_;
  Spec spec_;
  Machine machine_{};
  std::optional<gpu::Machine> gpu_;
};

}  // namespace widen
