// widen-device: one file to copy to a machine, to verify and time the catalogue there.
#include <CLI/CLI.hpp>

#include "apps/device/commands.h"

namespace {

widen::Library refuse(const widen::Spec &spec) {
  throw std::invalid_argument(std::string("`") + spec_text(spec).c_str() +
                              "` is not in this program; add it to runtime/catalogue.txt and build "
                              "the program again, or for a GPU use the program of `make gpu`");
}

void add_commands(CLI::App &app) {
  app.name("widen-device");
  app.description("Verifies and times the kernels of libwiden.a on this machine.");
  app.footer("Example:\n  widen-device verify && widen-device time");
  widen::cli::add_verify_command(app, refuse);
  widen::cli::add_time_command(app);
  widen::cli::add_report_command(app);
  widen::cli::add_targets_command(app);
}

}  // namespace

int main(int argc, char **argv) {
  return widen::cli::run_program(argc, argv, {add_commands});
}
