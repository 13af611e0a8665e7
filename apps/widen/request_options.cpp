#include "apps/widen/request_options.h"

#include <CLI/CLI.hpp>

#include "apps/widen/numbers.h"
#include "apps/widen/options.h"
#include "generators/ops/spec_parser.h"

namespace widen::cli {
namespace {

using Setter = std::function<void(const std::string &)>;

CLI::Option *add_text(CLI::App &command, const std::string &name, const std::string &value_name,
                      const std::string &help, const Setter &set) {
  return command.add_option_function<std::string>(name, set, help)->type_name(value_name);
}

// An empty value, as from an unset shell variable, must not pass for an omitted one.
Setter nonempty_setter(const std::string &name, std::string &value) {
  return [name, &value](const std::string &text) {
    if (text.empty()) throw std::invalid_argument(name + " is empty; give it a value");
    value = text;
  };
}

void add_number(CLI::App &command, const std::string &flag, std::optional<double> &value,
                const std::string &help) {
  add_text(command, flag, "X", help,
           [flag, &value](const std::string &text) { value = parse_number(flag, text); });
}

void set_clamp(GemmRequest &request, const std::string &text) {
  const size_t comma = text.find(',');
  if (comma != std::string::npos) {
    request.clamp_min = read_number(text.substr(0, comma));
    request.clamp_max = read_number(text.substr(comma + 1));
  }
  if (request.clamp_min && request.clamp_max) return;
  throw std::invalid_argument("--clamp is '" + text + "'; write LO,HI, as in 0,6 or -inf,1");
}

void set_activation(Spec &spec, const std::string &name) {
  if (name != "none" && name != "relu" && name != "gelu") {
    throw std::invalid_argument("unknown activation '" + name + "'; use one of none, relu, gelu");
  }
  set_key(spec, "activation", name);
}

void add_epilogue_options(CLI::App &command, GemmRequest &request) {
  add_number(command, "--alpha", request.alpha, "Multiply the product by X");
  add_number(command, "--beta", request.beta, "Multiply C by X (default: 1)");
  add_input(command, "--c", request.c, "Add beta * C, broadcast to the output");
  add_input(command, "--bias", request.bias, "Add a bias per column, [..., N]");
  add_text(command, "--activation", "relu|gelu", "Apply an activation",
           [&request](const std::string &name) { set_activation(request.spec, name); });
  add_text(command, "--clamp", "LO,HI", "Clamp after the activation",
           [&request](const std::string &text) { set_clamp(request, text); });
  add_number(command, "--scale", request.scale, "A scale for the whole product");
  add_input(command, "--a-scale", request.a_scale, "Scales per row, [..., M]");
  add_input(command, "--b-scale", request.b_scale, "Scales per column, [..., N]");
  add_text(command, "--a-zero", "Z|FILE", "Zero point of A, or one per row",
           nonempty_setter("--a-zero", request.a_zero));
  add_text(command, "--b-zero", "Z|FILE", "Zero point of B, or one per column",
           nonempty_setter("--b-zero", request.b_zero));
  add_text(command, "--out-zero", "Z", "Zero point of an integer output",
           [&request](const std::string &text) {
             request.out_zero = parse_integer("--out-zero", text, INT64_MIN, INT64_MAX);
           });
}

}  // namespace

void add_file_option(CLI::App &command, const std::string &name, std::string &address,
                     const std::string &help) {
  add_text(command, name, "FILE", help, nonempty_setter(name, address))->required(name[0] != '-');
}

void add_input(CLI::App &command, const std::string &name, Input &input, const std::string &help) {
  add_file_option(command, name, input.address, help);
  CLI::Option *type =
      add_text(command, input.type_flag, "TYPE", "Type of " + name + " (default: the file's)",
               [&input](const std::string &text) { input.type = parse_type(text); });
  if (name[0] == '-') type->needs(name);
}

void add_request_options(CLI::App &command, GemmRequest &request) {
  add_input(command, "A", request.a, "[..., M, K], or a vector");
  add_input(command, "B", request.b, "[..., K, N], or a vector");
  add_spec_flags(command, request.spec, {"acc", "out", "batch-reduce", "order"});
  command.add_flag("--trans-a", request.trans_a, "A is stored as [..., K, M]");
  command.add_flag("--trans-b", request.trans_b, "B is stored as [..., N, K]");
  add_epilogue_options(command, request);
}

void add_request_options(CLI::App &command, ReduceRequest &request) {
  add_input(command, "X", request.in, "The tensor to reduce");
  add_spec_flags(command, request.spec, {"op", "acc", "out"});
  command.get_option("--op")->required();
  const auto set_axes = [&request](const std::vector<std::string> &axes) {
    for (const std::string &axis : axes) {
      request.axes.push_back(
          static_cast<int32_t>(parse_integer("--axis", axis, -WIDEN_MAX_RANK, WIDEN_MAX_RANK - 1)));
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--axis", set_axes, "An axis to reduce; -1 is the last; may be repeated (default: all)")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->type_name("N");
  command.add_flag("--keepdims", request.keepdims, "Keep each reduced axis, with extent 1");
}

std::string files_footer(const std::string &examples) {
  return std::string(
             "A FILE is NAME.npy, NAME.safetensors:TENSOR, NAME.npz:TENSOR or, to be read,\n"
             "NAME.safetensors.index.json:TENSOR. A type flag converts a file's values, or names\n"
             "the type of a raw file, which is how .npy holds bf16 and fp8.\nTypes: ") +
         type_names().c_str() + "\n\nExamples:\n" + examples;
}

}  // namespace widen::cli
