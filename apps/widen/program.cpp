#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <iostream>

#include "apps/widen/commands.h"

namespace widen::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadRequest = 2;

int report(const std::string &message, int status) {
  std::cerr << "widen: " << message << '\n';
  return status;
}

int report_out_of_memory() {
  std::fputs("widen: out of memory; use smaller inputs\n", stderr);
  return kFailed;
}

// Some destructors allocate, as those of JSON values do, and so cannot let std::bad_alloc out.
void catch_out_of_memory_in_destructors() {
  static std::terminate_handler usual = std::set_terminate([] {
    try {
      if (std::current_exception()) std::rethrow_exception(std::current_exception());
    } catch (const std::bad_alloc &) {
      std::_Exit(report_out_of_memory());
    } catch (...) {
    }
    usual();
  });
}

// CLI11's words, made to name the stray word or the choices, and the help that applies.
std::string usage_message(const CLI::App &app, const CLI::ParseError &error) {
  const CLI::App *command = &app;
  std::string path = app.get_name();
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
    path += " " + command->get_name();
  }
  std::string message = error.what();
  const std::vector<std::string> stray = app.remaining(true);
  if (!stray.empty()) message = "unexpected argument '" + stray.front() + "'";
  const auto choices = command->get_subcommands({});
  if (!choices.empty() && command->get_require_subcommand_min() > 0) {
    message = (stray.empty() ? "a command is missing" : "unknown command '" + stray.front() + "'") +
              "; use one of " +
              CLI::detail::join(
                  choices, [](const CLI::App *each) { return each->get_name(); }, ", ");
  }
  return message + "\nRun '" + path + " --help' for the options and an example.";
}

int parse_and_run(CLI::App &app, int argc, char **argv) {
  try {
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::RuntimeError &verdict) {
    return verdict.get_exit_code();
  } catch (const CLI::ParseError &error) {
    return report(usage_message(app, error), kBadRequest);
  } catch (const std::invalid_argument &error) {
    return report(error.what(), kBadRequest);
  } catch (const std::bad_alloc &) {
    return report_out_of_memory();
  } catch (const std::exception &error) {
    return report(error.what(), kFailed);
  }
}

}  // namespace

const char *version() {
  return WIDEN_VERSION;
}

int run_program(int argc, char **argv, std::initializer_list<void (*)(CLI::App &)> commands) {
  // A file past the size limit then fails like a full disk, and is cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
  catch_out_of_memory_in_destructors();

  CLI::App app("GEMM, reduction and attention kernels that widen first and round once.", "widen");
  app.set_version_flag("--version", std::string("widen ") + version());
  app.require_subcommand(1);
  app.footer("Example:\n  widen gen gemm --a f16 --b f16 --target x86 --name matmul -o kernels");
  for (const auto add_command : commands) add_command(app);

  const int status = parse_and_run(app, argc, argv);
  if (std::cout.flush() && std::fflush(stdout) == 0) return status;
  return report("cannot write to standard output", kFailed);
}

}  // namespace widen::cli
