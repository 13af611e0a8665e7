#include <CLI/CLI.hpp>

#include "apps/widen/gemm/request.h"
#include "apps/widen/inputs.h"
#include "generators/ops/spec_parser.h"

namespace widen::cli {
namespace {

void set_clamp(harness::GemmProblem &problem, const std::string &text) {
  const size_t comma = text.find(',');
  if (comma != std::string::npos) {
    problem.clamp_min = read_number(text.substr(0, comma));
    problem.clamp_max = read_number(text.substr(comma + 1));
  }
  if (problem.clamp_min && problem.clamp_max) return;
  throw std::invalid_argument("--clamp is '" + text + "'; write LO,HI, as in 0,6 or -inf,1");
}

void set_activation(Spec &spec, const std::string &name) {
  if (name != "none" && name != "relu" && name != "gelu" && name != "silu") {
    throw std::invalid_argument("unknown activation '" + name +
                                "'; use one of none, relu, gelu, silu");
  }
  set_key(spec, "activation", name);
}

}  // namespace

void GemmRequest::add_options(CLI::App &command) {
  add_input(command, "A", a_, "[..., M, K], or a vector");
  add_input(command, "B", b_, "[..., K, N], or a vector");
  add_spec_flags(command, spec, {"acc", "out", "batch-reduce", "order", "quantize-a"});
  command.add_flag("--trans-a", trans_a_, "A is stored as [..., K, M]");
  command.add_flag("--trans-b", trans_b_, "B is stored as [..., N, K], as a block format is");
  add_number(command, "--alpha", problem_.alpha, "Multiply the product by X");
  add_number(command, "--beta", problem_.beta, "Multiply C by X (default: 1)");
  add_input(command, "--c", c_, "Add beta * C, broadcast to the output");
  add_input(command, "--bias", bias_, "Add a bias per column, [..., N]");
  add_text(command, "--activation", "relu|gelu|silu", "Apply an activation",
           [this](const std::string &name) { set_activation(spec, name); });
  add_input(command, "--gate", gate_, "Then multiply by this, broadcast to the output");
  add_text(command, "--clamp", "LO,HI", "Clamp after the activation",
           [this](const std::string &text) { set_clamp(problem_, text); });
  add_number(command, "--scale", problem_.scale, "A scale for the whole product");
  add_input(command, "--a-scale", a_scale_, "Scales per row, [..., M]");
  add_input(command, "--b-scale", b_scale_, "Scales per column, [..., N]");
  add_text(command, "--a-zero", "Z|FILE", "Zero point of A, or one per row",
           nonempty_setter("--a-zero", a_zero_));
  add_text(command, "--b-zero", "Z|FILE", "Zero point of B, or one per column",
           nonempty_setter("--b-zero", b_zero_));
  add_text(command, "--out-zero", "Z", "Zero point of an integer output",
           [this](const std::string &text) {
             problem_.out_zero = parse_integer("--out-zero", text, INT64_MIN, INT64_MAX);
           });
}

}  // namespace widen::cli
