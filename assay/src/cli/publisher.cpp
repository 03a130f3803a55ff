#include "cli/publisher.h"

#include <cstdio>
#include <filesystem>
#include <future>
#include <set>

#include "cli/page.h"
#include "report/console.h"
#include "report/json_report.h"
#include "report/junit_report.h"
#include "support/error.h"
#include "support/files.h"

namespace assay {
namespace fs = std::filesystem;
namespace {

void write_to(const std::string& path, const std::function<void(const Sink&)>& write) {
  if (path.empty()) return;
  OutputFile file(path);
  write(file.sink());
  file.commit();
}

}  // namespace

Publisher::Publisher(Destinations destinations, const std::vector<std::string>& inputs)
    : destinations_(std::move(destinations)) {
  constexpr size_t longest_title = 200;
  for (const std::string& input : inputs) {
    if (inputs_.size() < longest_title) inputs_.append(" ").append(input);
  }
  std::set<std::string> taken = {destinations_.history};
  for (const std::string& path : {destinations_.json, destinations_.junit, destinations_.html}) {
    if (path.empty() || path == "/dev/null") continue;
    if (!taken.insert(path).second) throw InputError(path + ": two outputs would go there. Give each its own file.");
    std::error_code unknown;
    for (const std::string& input : inputs) {
      if (fs::equivalent(path, input, unknown))
        throw InputError(path + ": it is also an input. Write to another file.");
    }
    // Opening a pipe or a link would already use it up.
    const fs::file_status status = fs::symlink_status(path, unknown);
    if (!fs::is_other(status) && !fs::is_symlink(status)) const OutputFile trial(path);
  }
  if (!destinations_.history.empty()) open_history();
}

void Publisher::open_history() {
  try {
    std::error_code reported_by_sqlite;
    const fs::path folder = fs::path(destinations_.history).parent_path();
    if (fs::create_directories(folder, reported_by_sqlite) && destinations_.history == default_history_path) {
      write_to(folder / ".gitignore", [](const Sink& sink) { sink("*\n"); });
    }
    history_.emplace(destinations_.history);
  } catch (const InputError& error) {
    // Nobody asked for the default one, so a read-only folder must not stop the tests.
    if (destinations_.history != default_history_path) throw;
    give_up_history(error);
  }
}

void Publisher::give_up_history(const std::exception& error) {
  history_.reset();
  warn(std::string(error.what()) + " This run is not recorded.");
}

void Publisher::publish(const Report& report, const std::string& verb) {
  // SQLite and the JSON each take a good part of a large import, so they go side by side.
  auto recording =
      std::async(std::launch::async, [&] { return history_ ? history_->record(report, verb + inputs_) : 0; });
  write_to(destinations_.json, [&](const Sink& sink) { write_json(report, sink); });
  write_to(destinations_.junit, [&](const Sink& sink) { write_junit(report, sink); });
  int64_t run = 0;
  try {
    run = recording.get();
  } catch (const InputError& error) {
    give_up_history(error);
  }
  write_to(destinations_.html, [&](const Sink& sink) { write_page(report, history(), run, sink); });
  const bool stdout_is_taken = destinations_.json == "-" || destinations_.junit == "-" || destinations_.html == "-";
  print_summary(report, stdout_is_taken ? stderr : stdout);
}

History open_existing_history(const std::string& path) {
  if (file_exists(path)) return History(path);
  if (path == default_history_path) return History(":memory:");
  throw InputError(path + ": no such history. `assay run` and `assay import` create it when given the same --history.");
}

void warn(const std::string& message) { std::fprintf(stderr, "assay: %s\n", message.c_str()); }

}  // namespace assay
