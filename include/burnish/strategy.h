#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "burnish/export.h"

namespace burnish {

namespace detail {
struct StrategyState;
}

/// Where the replicas of a model or of variables live. A device is "cpu", "cpu:N", "cuda" or "cuda:N".
class BURNISH_API Strategy {
 public:
  /// One replica, on the device that the model was loaded for.
  Strategy() = default;

  static Strategy one_device(const std::string& device);

  /// A replica on each device, in this process. Those on the CPU split the model's threads.
  /// With no devices: every GPU, or else cpu:0 and cpu:1.
  static Strategy mirrored(std::vector<std::string> devices = {});

  /// A replica in each process of an MPI job; all must make the same calls. The processes of one machine take the
  /// devices in turn; with none, each uses its model's. Starts MPI unless the program has, and then ends it at exit.
  static Strategy mpi(const std::vector<std::string>& devices = {});

  /// "default", "one-device", "mirrored" or "mpi", as the command line spells them. With no name, the devices decide.
  static Strategy named(const std::string& name, const std::vector<std::string>& devices = {});

  /// In all processes together.
  int replicas() const;

  /// This process's number in an MPI job, and otherwise zero. Only process 0 writes checkpoints.
  int rank() const;

  /// Replica mode: calls `body` for each replica of this process, all at once, with its number among all replicas.
  /// The replicas meet at calls that act on all of them, such as `init_from_checkpoint`. Such a call runs once, with
  /// the first replica's arguments, and every replica gets its result or its exception.
  void run(const std::function<void(int replica)>& body) const;

 private:
  friend struct detail::StrategyState;
  std::shared_ptr<const detail::StrategyState> state_;  // null for the default
};

}  // namespace burnish
