#include "process/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "support/text.h"
#include "support/times.h"

namespace assay {
namespace {

using Seconds = std::chrono::duration<double>;
constexpr std::chrono::microseconds longest_wait(20'000);

std::atomic<int> caught_signal{0};

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

struct Launch {
  char** arguments;  // the shell, and then the program's own
  char** environment;
  const char* program;
  const char* directory;
  const cpu_set_t* cpus;
  int input;
  int output;
  volatile int error = 0;
};

/// vfork, because posix_spawn cannot change the directory before glibc 2.29, and fork copies the page tables.
/// The child shares our memory until it calls execve, so the error comes back.
[[gnu::noinline]] pid_t launch(Launch& child) {
  const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions): the child makes only system calls
  if (pid != 0) return pid;
  setsid();
  dup2(child.input >= 0 ? child.input : open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(child.output, STDOUT_FILENO);
  dup2(child.output, STDERR_FILENO);
  if (child.cpus != nullptr) sched_setaffinity(0, sizeof *child.cpus, child.cpus);
  if (*child.directory == '\0' || chdir(child.directory) == 0) {
    execve(child.program, child.arguments + 1, child.environment);
    if (errno == ENOEXEC) execve(child.arguments[0], child.arguments, child.environment);  // a script without #!
  }
  child.error = errno;
  _exit(127);
}

/// Reaches also the descendants that made a process group of their own.
void end_session(pid_t session) {
  DIR* processes = opendir("/proc");
  if (processes == nullptr) return;
  while (const dirent* entry = readdir(processes)) {
    const auto pid = parse_integer(entry->d_name);
    if (pid && getsid(*pid) == session) kill(*pid, SIGKILL);
  }
  closedir(processes);
}

}  // namespace

Process::Process(const Command& command, Input input) : started_(now()) {
  std::vector<std::string> arguments = Command{{"/bin/sh"}}.with(command.arguments).arguments;
  std::vector<std::string> environment = command.full_environment();
  const auto program = command.arguments.empty() ? std::nullopt : find_on_path(command.arguments.front());
  std::array<int, 2> output_ends{-1, -1};
  std::array<int, 2> input_ends{-1, -1};
  // A socket, because sending to one that has closed can be kept from raising SIGPIPE.
  if (!program || pipe2(output_ends.data(), O_CLOEXEC) != 0 ||
      (input == Input::Pipe && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input_ends.data()) != 0)) {
    launch_error_ = program ? errno : ENOENT;
  } else {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (const int cpu : command.cpus) CPU_SET(cpu, &cpus);
    std::vector<char*> argument_pointers = pointers_to(arguments);
    std::vector<char*> environment_pointers = pointers_to(environment);
    Launch child{argument_pointers.data(),
                 environment_pointers.data(),
                 program->c_str(),
                 command.directory.c_str(),
                 command.cpus.empty() ? nullptr : &cpus,
                 input_ends[0],
                 output_ends[1]};
    pid_ = launch(child);
    launch_error_ = pid_ < 0 ? errno : child.error;
  }
  output_ = output_ends[0];
  input_ = input_ends[1];
  for (const int childs_end : {output_ends[1], input_ends[0]}) {
    if (childs_end >= 0) close(childs_end);
  }
}

Process::~Process() {
  if (pid_ > 0) {
    kill(-pid_, SIGKILL);
    reap();
  }
  if (output_ >= 0) close(output_);
  close_input();
}

void Process::send(std::string_view text) const { ::send(input_, text.data(), text.size(), MSG_NOSIGNAL); }

void Process::close_input() {
  if (input_ >= 0) close(std::exchange(input_, -1));
}

bool Process::has_ended() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void Process::wait_briefly(const Watch& watch) {
  if (!at_end_) {
    read_once(watch, static_cast<int>(longest_wait.count() / 1000));
    return;
  }
  // The pipe closes a moment before the process ends, unless the process closed it early.
  std::this_thread::sleep_for(pause_);
  pause_ = std::min(pause_ * 3 / 2, longest_wait);
}

int Process::reap() {
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  pid_ = -1;
  return status;
}

bool Process::read_once(const Watch& watch, int timeout_milliseconds) {
  pollfd request{.fd = output_, .events = POLLIN};
  if (poll(&request, 1, timeout_milliseconds) <= 0) return false;
  std::array<char, 1 << 16> block;
  const ssize_t size = read(output_, block.data(), block.size());
  at_end_ = size == 0;
  if (size <= 0) return false;
  std::string_view rest = pending_.append(block.data(), size);
  while (contains(rest, "\n")) deliver(watch, take_until(rest, '\n'));
  // An endless line goes out in pieces. Its end is held back, so that a marker there stays whole.
  constexpr size_t held_back = 8192;
  if (rest.size() > (watch.verbatim_output ? size_t{16} << 20U : block.size())) {
    deliver(watch, rest.substr(0, rest.size() - held_back));
    rest.remove_prefix(rest.size() - held_back);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return true;
}

void Process::deliver(const Watch& watch, std::string_view line) {
  if (!unwanted_) unwanted_ = !watch.on_line(watch.verbatim_output ? line : clean_line(line, scratch_));
}

/// Why the process must be killed, or Exited if it ended by itself, or nothing if it may go on.
std::optional<Exit::Kind> Process::supervise(const Watch& watch, const std::function<bool()>& is_done) {
  Clock::time_point last_progress = Clock::now();
  Clock::time_point last_asked = last_progress;
  size_t progress = 0;
  double timeout = watch.timeout;
  const bool awaits_output = watch.verbatim_output && watch.orphans != Watch::Orphans::Keep;
  while (!has_ended() || (awaits_output && !at_end_)) {
    if (interrupt_signal() != 0) return Exit::Kind::Interrupted;
    if (unwanted_) return Exit::Kind::Stopped;
    if (is_done()) return std::nullopt;
    const Clock::time_point time = Clock::now();
    if (const auto seconds = watch.new_timeout ? watch.new_timeout() : std::nullopt) {
      timeout = *seconds;
      last_progress = time;
    }
    if (timeout > 0) {
      const auto is_overdue = [&] { return Seconds(time - last_progress).count() > timeout; };
      if (watch.progress && (is_overdue() || Seconds(time - last_asked).count() > timeout / 20)) {
        last_asked = time;
        if (const size_t latest = watch.progress(); std::exchange(progress, latest) != latest) last_progress = time;
      }
      if (is_overdue()) return Exit::Kind::TimedOut;
    }
    wait_briefly(watch);
  }
  return Exit::Kind::Exited;
}

void Process::allow_grace_period(const Watch& watch) {
  kill(pid_, watch.timeout_signal);
  const Clock::time_point sent = Clock::now();
  while (!has_ended() && interrupt_signal() == 0 && Seconds(Clock::now() - sent).count() < watch.grace_seconds) {
    wait_briefly(watch);
  }
}

std::optional<Exit> Process::wait_until(const Watch& watch, const std::function<bool()>& is_done) {
  if (launch_error_ != 0) return Exit{Exit::Kind::NotStarted, launch_error_, started_};
  const std::optional<Exit::Kind> kind = supervise(watch, is_done);
  if (!kind) return std::nullopt;
  Exit exit{.kind = *kind, .started = started_, .seconds = Seconds(Clock::now() - start_).count()};
  if (exit.kind == Exit::Kind::TimedOut && watch.on_timeout) watch.on_timeout(pid_);
  if (exit.kind == Exit::Kind::TimedOut && watch.timeout_signal != 0) allow_grace_period(watch);
  const bool by_itself = exit.kind == Exit::Kind::Exited;
  if (!by_itself || watch.orphans != Watch::Orphans::Keep) kill(-pid_, SIGKILL);
  if (!by_itself || watch.orphans == Watch::Orphans::KillSession) end_session(pid_);
  // Bounded, for a descendant that escaped may go on writing. No pipe holds more than this.
  constexpr int max_reads = 32;
  for (int reads = 0; reads < max_reads && !at_end_ && read_once(watch, 0);) ++reads;
  if (!pending_.empty()) deliver(watch, pending_);
  const int status = reap();
  if (by_itself) {
    exit.kind = WIFSIGNALED(status) ? Exit::Kind::Signalled : Exit::Kind::Exited;
    exit.code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
  }
  return exit;
}

Exit run_process(const Command& command, const Watch& watch) {
  return *Process(command).wait_until(watch, [] { return false; });
}

Captured capture(const Command& command, double timeout) {
  constexpr size_t max_bytes = size_t{256} << 20U;
  Captured result;
  const auto keep = [&](std::string_view line) { return (result.output.append(line) += '\n').size() < max_bytes; };
  result.exit = run_process(command, {.timeout = timeout, .on_line = keep, .orphans = Watch::Orphans::KillSession});
  return result;
}

std::string Exit::describe() const {
  switch (kind) {
    case Kind::Exited:
      return "exited with code " + std::to_string(code);
    case Kind::Signalled:
      return "killed by " + signal_name(code);
    case Kind::TimedOut:
      return "timed out";
    case Kind::Stopped:
      return "stopped by assay";
    case Kind::Interrupted:
      return "interrupted";
    case Kind::NotStarted:
      break;
  }
  return std::string("could not be started (") + std::strerror(code) + ")";
}

std::string signal_name(int signal) {
  static constexpr std::pair<int, const char*> names[] = {
      {SIGABRT, "SIGABRT"}, {SIGALRM, "SIGALRM"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGHUP, "SIGHUP"},
      {SIGILL, "SIGILL"},   {SIGINT, "SIGINT"},   {SIGKILL, "SIGKILL"}, {SIGPIPE, "SIGPIPE"}, {SIGSEGV, "SIGSEGV"},
      {SIGSYS, "SIGSYS"},   {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}, {SIGXCPU, "SIGXCPU"}, {SIGQUIT, "SIGQUIT"},
      {SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"}};
  for (const auto& [number, name] : names) {
    if (number == signal) return name;
  }
  return "signal " + std::to_string(signal);
}

void catch_interrupts() {
  struct sigaction action{};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int signal) { caught_signal = signal; };
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  struct sigaction hang_up{};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // nohup is respected
  // A handler and not SIG_IGN, which the tests would inherit.
  action.sa_handler = [](int) {};
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaction(signal, &action, nullptr);
  std::signal(SIGCHLD, SIG_DFL);  // if it came ignored, no exit status would be kept
}

int interrupt_signal() { return caught_signal; }

}  // namespace assay
