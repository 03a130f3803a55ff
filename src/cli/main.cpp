#include <fmt/format.h>

#include <csignal>
#include <cstdio>

#include "burnish/error.h"
#include "burnish/execution.h"
#include "cli/commands.h"
#include "cli/replicas.h"
#include "cli/terminal.h"
#include "usage/colour.h"

namespace burnish::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadInput = 2;

void add_commands(const Command& program) {
  for (const auto add : {add_train, add_eval, add_predict, add_generate, add_quantize, add_inspect, add_run, add_grad,
                         add_bench, add_check, add_checkpoint})
    add(program);
}

int report(std::string_view message, int status) {
  let_rank_zero_report_first();
  std::fflush(stdout);
  std::fputs(
      fmt::format("burnish: {} {}\n", usage::painted("error:", usage::Colour::Red, stderr), printable(message)).c_str(),
      stderr);
  return status;
}

}  // namespace
}  // namespace burnish::cli

int main(int count, char** words) {
  using namespace burnish::cli;
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on the size of files is then like a full disk
  try {
    execute(count, words, add_commands);
    for (const std::string& kind : burnish::cpu_fallbacks())
      print_note(kind + " has no CUDA kernel, and ran on the CPU");
    return std::fflush(stdout) == 0 && std::ferror(stdout) == 0
               ? 0
               : report("the results could not be written to standard output", kFailed);
  } catch (const burnish::InputError& error) {
    return report(error.what(), kBadInput);
  } catch (const std::bad_alloc&) {
    return report("out of memory; try a smaller --batch-size", kFailed);
  } catch (const std::exception& error) {
    return report(error.what(), kFailed);
  }
}
