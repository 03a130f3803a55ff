#include "cli/publisher.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <future>
#include <utility>

#include "cli/page.h"
#include "process/process.h"
#include "report/console.h"
#include "report/json_report.h"
#include "report/junit_report.h"
#include "report/markdown_report.h"
#include "support/error.h"
#include "support/output_file.h"
#include "support/paths.h"
#include "support/text.h"

namespace assay {
namespace {

/// Also where neither exists yet.
bool is_same_destination(const std::string& path, const std::string& other) {
  if (path.empty() || other.empty() || path == "/dev/null") return false;
  return is_same_file(path, other) || resolve_path(path) == resolve_path(other) ||
         (is_standard_output(path) && is_standard_output(other));
}

void check_suffix(const std::string& path, const std::string& suffix) {
  constexpr std::string_view formats =
      " .json .jsonl .xml .html .md .csv .tsv .yaml .yml .toml .ini .pdf .png .jpg .jpeg .svg .zip .gz .tar .db .sqlite"
      " .py .sh .c .cc .cpp .cu .h .hpp .cmake .so .onnx .npz ";
  std::string own = lower_case(std::filesystem::path(path).extension().string());
  if (own == ".htm") own = ".html";
  if (own == suffix || !contains(formats, " " + own + " ")) return;
  throw InputError(path + ": this report is not " + own + ". Give it a name that ends in " + suffix + ".");
}

}  // namespace

void check_destination(const std::string& path, const std::string& suffix, const std::string& history_path) {
  if (path.empty()) return;
  for (const std::string& history : {history_path, history_path + "-journal", std::string(default_history_path)}) {
    if (is_same_destination(path, history)) throw InputError(path + ": it is the history. Write to another file.");
  }
  check_suffix(path, suffix);
  check_writable(path);
}

Publisher::Publisher(Destinations destinations, const std::vector<std::string>& inputs)
    : destinations_(std::move(destinations)) {
  const std::vector<std::string> paths = report_paths();
  for (auto path = paths.begin(); path != paths.end(); ++path) {
    if (std::any_of(paths.begin(), path, [&](const std::string& other) { return is_same_destination(*path, other); })) {
      throw InputError(*path + ": two outputs would go there. Give each its own file.");
    }
  }
  protect(inputs);
  check_destination(destinations_.json, ".json", destinations_.history);
  check_destination(destinations_.junit, ".xml", destinations_.history);
  check_destination(destinations_.html, ".html", destinations_.history);
  check_destination(destinations_.markdown, ".md", destinations_.history);
  if (!destinations_.history.empty()) open_history();
}

std::vector<std::string> Publisher::report_paths() const {
  std::vector paths{destinations_.json, destinations_.junit, destinations_.html, destinations_.markdown};
  std::erase(paths, "");
  return paths;
}

void Publisher::protect(const std::vector<std::string>& inputs) {
  std::vector<std::string> outputs = report_paths();
  outputs.push_back(destinations_.history);
  std::error_code absent;
  std::erase_if(outputs, [&](const std::string& path) { return !std::filesystem::is_regular_file(path, absent); });
  for (const std::string& input : inputs) {
    if (input.starts_with('/')) redactor_.add_path(input);
    for (const std::string& output : outputs) {
      if (is_same_file(output, input == "-" ? "/dev/stdin" : input)) {
        throw InputError(output + ": it is also an input. Write to another file.");
      }
    }
  }
}

void Publisher::open_history() {
  try {
    std::error_code reported_by_sqlite;
    const std::filesystem::path folder = std::filesystem::path(destinations_.history).parent_path();
    if (std::filesystem::create_directories(folder, reported_by_sqlite) &&
        destinations_.history == default_history_path) {
      write_file(folder / ".gitignore", [](const Sink& sink) { sink("*\n"); });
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

bool Publisher::publish(Report& report, const std::vector<std::string>& command) {
  catch_interrupts();  // a signal must not leave a file half written
  constexpr size_t max_title_bytes = 200;
  std::string title;
  for (const std::string& word : command) {
    if (title.size() < max_title_bytes) title.append(title.empty() ? "" : " ").append(word);
  }
  redactor_.redact(title);
  redactor_.redact(report);

  bool all_written = true;
  const auto attempt = [&](const std::string& path, const std::function<void()>& write) {
    try {
      if (!path.empty()) write();
    } catch (const InputError& error) {
      warn(error.what());
      all_written = false;
    }
  };
  const auto write = [&](const std::string& path, const std::function<void(const Sink&)>& content) {
    attempt(path, [&] { write_file(path, content); });
  };
  // SQLite and the JSON each take a good part of a large import, so they go side by side.
  auto recording = std::async(std::launch::async, [&] { return history_ ? history_->record(report, title) : 0; });
  write(destinations_.json, [&](const Sink& sink) { write_json(report, sink); });
  write(destinations_.junit, [&](const Sink& sink) { write_junit(report, sink); });
  write(destinations_.markdown, [&](const Sink& sink) { sink(markdown_summary(report)); });
  int64_t run = 0;
  try {
    run = recording.get();
  } catch (const InputError& error) {
    give_up_history(error);
    all_written &= destinations_.history == default_history_path;
  }
  write(destinations_.html, [&](const Sink& sink) { write_page(report, history(), run, sink); });

  std::FILE* console = std::ranges::any_of(report_paths(), is_standard_output) ? stderr : stdout;
  if (!destinations_.no_github && environment_value("GITHUB_ACTIONS") == "true") {
    const std::string summary = environment_value("GITHUB_STEP_SUMMARY");
    const bool has_summary = is_same_destination(destinations_.markdown, summary);
    try {
      if (!summary.empty() && !has_summary) append_to_file(summary, markdown_summary(report));
    } catch (const InputError& error) {
      warn(error.what());  // nobody asked for it, and a container may not see the file
    }
    std::fputs(github_annotations(report, absolute_path(environment_value("GITHUB_WORKSPACE"))).c_str(), console);
  }
  print_summary(report, console);
  return all_written;
}

History open_existing_history(const std::string& path) {
  if (file_exists(path)) return History(path);
  if (path == default_history_path) return History(":memory:");
  throw InputError(path + ": no such history. `assay run` and `assay import` create it when given the same --history.");
}

void warn(const std::string& message) {
  const char* prefix = "assay: ";
  for (const std::string_view line : split(message, '\n'))
    print_line(stderr, std::exchange(prefix, "  | ") + std::string(line));
}

}  // namespace assay
