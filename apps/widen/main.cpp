#include "apps/widen/commands.h"

int main(int argc, char **argv) {
  using namespace widen::cli;
  return run_program(argc, argv,
                     {
                         add_gen_command,
                         add_run_command,
                         add_check_command,
                         add_targets_command,
                     });
}
