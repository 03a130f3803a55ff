#pragma once

#include <array>
#include <csignal>

namespace burnish::distributed {

/// When it ends, each signal is handled as it was when it began. MPI libraries take several for themselves as they
/// are loaded and started, which would displace the program's own handlers.
class KeptSignals {
 public:
  KeptSignals() {
    for (int number = 1; number < NSIG; ++number) sigaction(number, nullptr, &actions_[number]);
  }
  KeptSignals(const KeptSignals&) = delete;
  KeptSignals& operator=(const KeptSignals&) = delete;

  ~KeptSignals() {
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction now{};
      if (sigaction(number, nullptr, &now) == 0 && now.sa_handler != actions_[number].sa_handler)
        sigaction(number, &actions_[number], nullptr);
    }
  }

 private:
  std::array<struct sigaction, NSIG> actions_{};
};

}  // namespace burnish::distributed
