#include "apps/widen/commands.h"

int main(int argc, char **argv) {
  return widen::cli::run_program(argc, argv,
                                 {widen::cli::add_gen_command, widen::cli::add_targets_command});
}
