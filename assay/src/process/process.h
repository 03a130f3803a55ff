#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "process/command.h"

namespace assay {

struct Exit {
  enum class Kind { Exited, Signalled, TimedOut, Stopped, Interrupted, NotStarted };

  Kind kind = Kind::Exited;
  int code = 0;  // the exit status, the signal, or errno
  double started = 0;
  double seconds = 0;

  bool is_clean() const { return kind == Kind::Exited && code == 0; }
  std::string describe() const;
};

/// How to watch over a process.
struct Watch {
  enum class Orphans { KillGroup, KillSession, Keep };

  double timeout = 0;      // seconds; 0 for none
  int timeout_signal = 0;  // if given, it is sent first, and the process then has `grace_seconds` to end
  double grace_seconds = 0;
  /// Gets both output streams, without colours. Returning false stops the process.
  std::function<bool(std::string_view line)> on_line;
  /// If given, it is asked now and then, and the time-out starts again whenever its answer has changed.
  std::function<size_t()> progress;
  /// If given, it is asked after any output, and the time-out starts again with the seconds that it gives.
  std::function<std::optional<double>()> new_timeout;
  /// Called while the process that timed out still lives.
  std::function<void(int pid)> on_timeout;
  /// Output as CTest's expressions see it: with its colours, and with what descendants write after the process ends.
  bool verbatim_output = false;
  Orphans orphans = Orphans::KillGroup;
};

/// A child process in a session of its own. The destructor kills its process group.
class Process {
 public:
  enum class Input { None, Pipe };

  explicit Process(const Command& command, Input input = Input::None);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// Passes on its output until `is_done` holds, which gives nothing, or until it ends, whoever still holds its pipe.
  std::optional<Exit> wait_until(const Watch& watch, const std::function<bool()>& is_done);

  /// A few bytes for its input. They are lost if it has ended.
  void send(std::string_view text) const;
  void close_input();

 private:
  using Clock = std::chrono::steady_clock;

  /// Leaves it a zombie, so that its number cannot pass to another process before its group is killed.
  bool has_ended() const;
  std::optional<Exit::Kind> supervise(const Watch& watch, const std::function<bool()>& is_done);
  void allow_grace_period(const Watch& watch);
  void wait_briefly(const Watch& watch);
  bool read_once(const Watch& watch, int timeout_milliseconds);
  void deliver(const Watch& watch, std::string_view line);
  int reap();

  int pid_ = -1;
  int output_ = -1;
  int input_ = -1;
  int launch_error_ = 0;
  double started_;
  Clock::time_point start_ = Clock::now();
  bool at_end_ = false;
  bool unwanted_ = false;
  std::chrono::microseconds pause_{20};
  std::string pending_;
  std::string scratch_;
};

Exit run_process(const Command& command, const Watch& watch);

struct Captured {
  Exit exit;
  std::string output;
};

/// For helpers whose whole output is wanted. Whatever they started ends with them.
Captured capture(const Command& command, double timeout);

/// "SIGSEGV"
std::string signal_name(int signal);

/// From now on SIGINT, SIGTERM and SIGHUP end the running processes, and not this one.
void catch_interrupts();

/// The signal that was caught, or 0.
int interrupt_signal();

}  // namespace assay
