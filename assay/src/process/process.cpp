#include "process/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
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

using Clock = std::chrono::steady_clock;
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

/// vfork, because posix_spawn cannot change the directory before glibc 2.29, and fork copies the page tables.
/// The child shares our memory until it calls execve, so `error` comes back.
[[gnu::noinline]] pid_t launch(const char* program, char** arguments, char** environment, const char* directory,
                               int output, volatile int* error) {
  const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions): the child makes only system calls
  if (pid != 0) return pid;
  setsid();
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  if (*directory == '\0' || chdir(directory) == 0) execve(program, arguments, environment);
  *error = errno;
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

/// A child process, and the lines of its pipe.
class Child {
 public:
  Child(const Command& command, const Watch& watch);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  int launch_error() const { return launch_error_; }
  pid_t pid() const { return pid_; }
  bool is_unwanted() const { return unwanted_; }

  /// Leaves it a zombie, so that its number cannot pass to another process before its group is ended.
  bool has_ended() const;
  void wait_briefly();
  void drain();
  int reap();

 private:
  bool read_once(int patience_milliseconds);
  void deliver(std::string_view line);

  const Watch& watch_;
  pid_t pid_ = -1;
  int pipe_ = -1;
  int launch_error_ = 0;
  bool at_end_ = false;
  bool unwanted_ = false;
  std::chrono::microseconds pause_{20};
  std::string pending_;
  std::string scratch_;
};

Child::Child(const Command& command, const Watch& watch) : watch_(watch) {
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = command.full_environment();
  const auto program = arguments.empty() ? std::nullopt : find_on_path(arguments.front());
  std::array<int, 2> ends{};
  if (!program || pipe2(ends.data(), O_CLOEXEC) != 0) {
    launch_error_ = program ? errno : ENOENT;
    return;
  }
  pipe_ = ends[0];
  volatile int error = 0;
  pid_ = launch(program->c_str(), pointers_to(arguments).data(), pointers_to(environment).data(),
                command.directory.c_str(), ends[1], &error);
  launch_error_ = pid_ < 0 ? errno : error;
  close(ends[1]);
}

Child::~Child() {
  if (pid_ > 0) {
    kill(-pid_, SIGKILL);
    reap();
  }
  if (pipe_ >= 0) close(pipe_);
}

bool Child::has_ended() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void Child::wait_briefly() {
  if (!at_end_) {
    read_once(static_cast<int>(longest_wait.count() / 1000));
    return;
  }
  // The pipe closes a moment before the process ends, unless the process closed it early.
  std::this_thread::sleep_for(pause_);
  pause_ = std::min(pause_ * 3 / 2, longest_wait);
}

void Child::drain() {
  // Bounded, for a descendant that escaped may go on writing. No pipe holds more than this.
  constexpr int most_reads = 32;
  int reads = 0;
  while (reads < most_reads && !at_end_ && read_once(0)) ++reads;
  if (!pending_.empty()) deliver(pending_);
}

int Child::reap() {
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  pid_ = -1;
  return status;
}

bool Child::read_once(int patience_milliseconds) {
  pollfd request{.fd = pipe_, .events = POLLIN};
  if (poll(&request, 1, patience_milliseconds) <= 0) return false;
  std::array<char, 1 << 16> block;
  const ssize_t size = read(pipe_, block.data(), block.size());
  at_end_ = size == 0;
  if (size <= 0) return false;
  std::string_view rest = pending_.append(block.data(), size);
  while (contains(rest, "\n")) deliver(take_until(rest, '\n'));
  // An endless line goes out in pieces. Its end is held back, so that a marker there stays whole.
  constexpr size_t held_back = 4096;
  if (rest.size() > block.size()) {
    deliver(rest.substr(0, rest.size() - held_back));
    rest.remove_prefix(rest.size() - held_back);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return true;
}

void Child::deliver(std::string_view line) {
  if (!unwanted_) unwanted_ = !watch_.on_line(clean_line(line, scratch_));
}

/// Returns why the child must be ended, or Exited if it ended by itself.
Exit::Kind supervise(Child& child, const Watch& watch) {
  Clock::time_point last_progress = Clock::now();
  Clock::time_point last_asked = last_progress;
  size_t progress = 0;
  while (!child.has_ended()) {
    if (interrupt_signal() != 0) return Exit::Kind::Interrupted;
    if (child.is_unwanted()) return Exit::Kind::Stopped;
    if (const Clock::time_point time = Clock::now(); watch.timeout > 0) {
      const auto is_overdue = [&] { return Seconds(time - last_progress).count() > watch.timeout; };
      if (watch.progress && (is_overdue() || Seconds(time - last_asked).count() > watch.timeout / 20)) {
        last_asked = time;
        if (const size_t latest = watch.progress(); std::exchange(progress, latest) != latest) last_progress = time;
      }
      if (is_overdue()) return Exit::Kind::TimedOut;
    }
    child.wait_briefly();
  }
  return Exit::Kind::Exited;
}

}  // namespace

Exit run_process(const Command& command, const Watch& watch) {
  Exit exit{.started = now()};
  const Clock::time_point start = Clock::now();
  Child child(command, watch);
  if (child.launch_error() != 0) return {Exit::Kind::NotStarted, child.launch_error(), exit.started};
  exit.kind = supervise(child, watch);
  exit.seconds = Seconds(Clock::now() - start).count();
  if (exit.kind == Exit::Kind::TimedOut && watch.on_timeout) watch.on_timeout(child.pid());
  const bool by_itself = exit.kind == Exit::Kind::Exited;
  if (!by_itself || watch.leftovers != Watch::Leftovers::Keep) kill(-child.pid(), SIGKILL);
  if (!by_itself || watch.leftovers == Watch::Leftovers::EndSession) end_session(child.pid());
  child.drain();
  const int status = child.reap();
  if (by_itself) {
    exit.kind = WIFSIGNALED(status) ? Exit::Kind::Signalled : Exit::Kind::Exited;
    exit.code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
  }
  return exit;
}

Captured capture(const Command& command, double timeout) {
  constexpr size_t most_bytes = size_t{256} << 20U;
  Captured result;
  const auto keep = [&](std::string_view line) { return (result.output.append(line) += '\n').size() < most_bytes; };
  result.exit = run_process(command, {.timeout = timeout, .on_line = keep, .leftovers = Watch::Leftovers::EndSession});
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
      {SIGSYS, "SIGSYS"},   {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}, {SIGXCPU, "SIGXCPU"}};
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
  sigaction(SIGPIPE, &action, nullptr);
  std::signal(SIGCHLD, SIG_DFL);  // if it came ignored, no exit status would be kept
}

int interrupt_signal() { return caught_signal; }

}  // namespace assay
