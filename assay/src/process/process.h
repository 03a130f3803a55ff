#pragma once

#include <cstddef>
#include <functional>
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
  enum class Leftovers { EndGroup, EndSession, Keep };

  double timeout = 0;  // seconds; 0 for none
  /// Gets both output streams, without colours. Returning false stops the process.
  std::function<bool(std::string_view line)> on_line;
  /// If given, it is asked now and then, and the time-out starts again whenever its answer has changed.
  std::function<size_t()> progress;
  /// Called while the process that timed out still lives.
  std::function<void(int pid)> on_timeout;
  Leftovers leftovers = Leftovers::EndGroup;
};

/// Runs the command in a session of its own. It returns when that process ends, whoever still holds its pipe.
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
