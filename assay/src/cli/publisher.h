#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "history/history.h"
#include "results/redaction.h"

namespace assay {

/// The one way out for results: it redacts a report, and sends it to its files, the history and the console.
class Publisher {
 public:
  /// Checks the destinations, so that a mistyped path is known before an hour of tests and not after.
  Publisher(Destinations destinations, const std::vector<std::string>& inputs);

  /// Throws InputError if an output would replace one of these files.
  void protect(const std::vector<std::string>& inputs);

  /// Null if there is none.
  History* history() { return history_ ? &*history_ : nullptr; }
  Redactor& redactor() { return redactor_; }

  /// `command` is what follows "assay". An output that cannot be written costs no other; the result is then false.
  bool publish(Report& report, const std::vector<std::string>& command);

 private:
  std::vector<std::string> report_paths() const;
  void open_history();
  void give_up_history(const std::exception& error);

  Destinations destinations_;
  Redactor redactor_;
  std::optional<History> history_;
};

/// Throws InputError unless a report of this kind, such as ".json", can go there without harm to the history.
void check_destination(const std::string& path, const std::string& suffix, const std::string& history_path);

/// Opens a history to read it. Where the default file does not exist yet, it is empty, and no file is made.
History open_existing_history(const std::string& path);

void warn(const std::string& message);

}  // namespace assay
