// One call with all its operands, which can run on any library, target and thread count.
// A new kind of kernel derives from Problem, and adds its line to draw_problem.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "apps/verify/random.h"
#include "apps/verify/tensor.h"
#include "runtime/tables/kernel.h"

namespace widen::verify {

struct Problem {
  Tensor out;

  virtual ~Problem() = default;

  // Shapes, strides and options, on one line.
  virtual std::string text() const = 0;
  virtual widen_status run(const Library &library, const widen_context &context,
                           widen_error *error) const = 0;
  // Computes the right answer in the plainest way.
  virtual widen_status run_reference(widen_error *error) const;
  // How far each element may lie from the right answer. Empty means bit for bit.
  virtual std::vector<double> tolerances(const Tensor & /*expected*/) const { return {}; }
  // The same, for a Vulkan driver, which need not fuse, nor keep subnormals.
  virtual std::vector<double> vulkan_tolerances(const Tensor & /*expected*/) const { return {}; }
};

// What shapes are drawn around.
struct Sizes {
  std::vector<Geometry> geometries;  // of the tiles whose edges to meet; may be empty
  // Whether to cross cache blocks and give several threads work, which costs 100 times as much.
  bool large = false;
};

// A call that a kernel for `spec` covers. Its inputs are read-only.
std::unique_ptr<Problem> draw_problem(const Spec &spec, const Sizes &sizes, Random &random);

// Throws std::invalid_argument if the request is at fault, and std::runtime_error otherwise.
void require_ok(widen_status status, const widen_error &error);

widen_context make_context(widen_target target, int32_t threads = 1);

// `known`, and the reference alone for any call that it does not cover.
Library with_reference(Library known = {nullptr, 0});

}  // namespace widen::verify
