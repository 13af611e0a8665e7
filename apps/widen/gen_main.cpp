#include "apps/widen/commands.h"
#include "generators/compiler/process.h"

int main(int argc, char **argv) {
  using namespace widen::cli;
  widen::clear_leftovers_when_stopped();
  return run_program(argc, argv, {add_gen_command, add_targets_command});
}
