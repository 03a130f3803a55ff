#include "cli/supervisor.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <memory>
#include <vector>

#include "burnish/error.h"

namespace burnish::cli {
namespace {

constexpr std::string_view kStart = "burnish_verbose,start,";
constexpr std::string_view kDone = "burnish_verbose,exec,";
constexpr std::string_view kThrown = "burnish_thrown,";
constexpr int kThrewInputError = 2;

[[noreturn]] void be_child(int pipe, const std::function<void()>& work) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(pipe, STDERR_FILENO);
  setenv("BURNISH_VERBOSE", "1", 1);
  int status = 0;
  try {
    work();
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}{}", kThrown, error.what());
    status = dynamic_cast<const InputError*>(&error) != nullptr ? kThrewInputError : 1;
  }
  std::fflush(nullptr);
  _exit(status);
}

/// Follows the child's standard error, and passes on what is meant for the user.
struct Listener {
  void hear(std::string_view line) {
    if (!thrown.empty() || line.starts_with(kThrown)) {
      thrown += line;
      return;
    }
    const bool is_trace = line.starts_with(kStart) || line.starts_with(kDone);
    if (!is_trace || shows_trace) fmt::print(stderr, "{}", line);
    if (line.starts_with(kStart)) {
      running.emplace_back(line.substr(kStart.size(), line.find('\n') - kStart.size()));
    } else if (line.starts_with(kDone)) {
      const auto found = std::ranges::find(running, line.substr(kDone.size(), line.rfind(',') - kDone.size()));
      if (found != running.end()) running.erase(found);
    }
  }

  bool shows_trace = false;
  std::vector<std::string> running;  // device, kernel, implementation, node and shapes
  std::string thrown;
};

void listen(int pipe, Listener& listener) {
  std::array<char, 4096> chunk{};
  std::string pending;
  for (ssize_t got = 0; (got = read(pipe, chunk.data(), chunk.size())) > 0;) {
    pending.append(chunk.data(), got);
    for (size_t end = 0; (end = pending.find('\n')) != std::string::npos; pending.erase(0, end + 1)) {
      listener.hear(std::string_view(pending).substr(0, end + 1));
    }
  }
  listener.hear(pending);
}

}  // namespace

void supervise(const std::function<void()>& work) {
  std::array<int, 2> ends{};
  std::fflush(nullptr);
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0)
    throw Error(fmt::format("a process to run the check in could not be started: {}", std::strerror(errno)));
  if (child == 0) be_child(ends[1], work);
  close(ends[1]);

  const char* verbose = std::getenv("BURNISH_VERBOSE");
  Listener listener{verbose != nullptr && std::string_view(verbose) == "1"};
  listen(ends[0], listener);
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) {
    throw Error(fmt::format(
        "the check crashed ({}) {}", strsignal(WTERMSIG(status)),
        listener.running.empty() ? "while no kernel was running" : "in the kernel " + listener.running.back()));
  }
  if (WEXITSTATUS(status) == 0) return;
  const std::string message =
      listener.thrown.empty() ? "the check ended early" : listener.thrown.substr(kThrown.size());
  if (WEXITSTATUS(status) == kThrewInputError) throw InputError(message);
  throw Error(message);
}

}  // namespace burnish::cli
