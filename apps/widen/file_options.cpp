#include "apps/widen/file_options.h"

#include <CLI/CLI.hpp>

#include "generators/ops/spec_parser.h"

namespace widen::cli {

Setter nonempty_setter(const std::string &name, std::string &value) {
  return [name, &value](const std::string &text) {
    if (text.empty()) throw std::invalid_argument(name + " is empty; give it a value");
    value = text;
  };
}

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

std::string files_footer(const std::string &examples) {
  return std::string(
             "A FILE is NAME.npy, NAME.safetensors:TENSOR, NAME.npz:TENSOR, NAME.gguf:TENSOR or,\n"
             "to be read, NAME.safetensors.index.json:TENSOR. A type flag converts a file's "
             "values,\n"
             "or names the type of a raw file, which is how .npy holds bf16 and fp8. Only GGUF\n"
             "holds the block formats.\nTypes: ") +
         type_names().c_str() + "\n\nExamples:\n" + examples;
}

}  // namespace widen::cli
