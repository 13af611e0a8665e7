#include "apps/widen/commands.h"
#include "generators/compiler/jit.h"
#include "generators/compiler/process.h"

int main(int argc, char **argv) {
  using namespace widen::cli;
  widen::clear_leftovers_when_stopped();
  return run_program(argc, argv,
                     {
                         add_gen_command,
                         add_run_command,
                         add_check_command,
                         add_list_command,
                         [](CLI::App &app) { add_verify_command(app, widen::jit_library); },
                         add_bench_command,
                         add_explain_command,
                         add_tune_command,
                         add_targets_command,
                     });
}
