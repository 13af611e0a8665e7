#include <CLI/CLI.hpp>
#include <algorithm>
#include <iomanip>
#include <iostream>
#include <memory>

#include "apps/widen/inputs.h"

namespace widen::cli {
namespace {

void print_listing(files::StoredTensors listing) {
  constexpr size_t kWidestColumn = 72;  // so that one long name does not pad every line
  size_t name_width = 0;
  size_t type_width = 0;
  for (files::StoredTensor &tensor : listing) {
    tensor.name = tensor.name.empty() ? "-" : files::terminal_safe(tensor.name);
    tensor.type_name = files::terminal_safe(tensor.type_name);
    name_width = std::clamp(tensor.name.size(), name_width, kWidestColumn);
    type_width = std::clamp(tensor.type_name.size(), type_width, kWidestColumn);
  }
  for (const files::StoredTensor &tensor : listing) {
    std::cout << std::left << std::setw(name_width) << tensor.name << "  " << std::setw(type_width)
              << tensor.type_name << "  " << files::list_text(tensor.shape) << '\n';
  }
}

}  // namespace

void add_list_command(CLI::App &app) {
  CLI::App &command =
      *app.add_subcommand("list", "Print the name, type and shape of each tensor of a file");
  const auto path = std::make_shared<std::string>();
  add_file_option(command, "FILE", *path,
                  "A .npy, .npz, safetensors or GGUF file, or a safetensors index");
  command.footer("Example:\n  widen list model.gguf");
  command.callback([path] { print_listing(files::list_tensors(*path)); });
}

}  // namespace widen::cli
