#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "history/history.h"

namespace assay {

/// Sends a report to its files, the history and the console.
class Publisher {
 public:
  /// Checks the destinations, so that a mistyped path is known before an hour of tests and not after.
  Publisher(Destinations destinations, const std::vector<std::string>& inputs);

  /// Null if there is none.
  History* history() { return history_ ? &*history_ : nullptr; }

  void publish(const Report& report, const std::string& verb);

 private:
  void open_history();
  void give_up_history(const std::exception& error);

  Destinations destinations_;
  std::string inputs_;
  std::optional<History> history_;
};

/// Opens a history to read it. Where the default file does not exist yet, it is empty, and no file is made.
History open_existing_history(const std::string& path);

void warn(const std::string& message);

}  // namespace assay
