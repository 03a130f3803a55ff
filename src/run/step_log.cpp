#include "run/step_log.h"

#include <charconv>
#include <filesystem>
#include <utility>

#include "burnish/answer.h"
#include "burnish/detail/text.h"
#include "core/errors.h"
#include "model/notes.h"

namespace burnish::run {
namespace {

// The length of the whole lines, from the first on, that are about steps up to this one, and the last of those steps.
std::pair<size_t, int64_t> lines_up_to(const std::string& path, int64_t last_step) {
  constexpr std::string_view kOpening = R"({"step":)";
  std::ifstream lines(path);
  size_t bytes = 0;
  int64_t reached = 0;
  for (std::string line; std::getline(lines, line) && !lines.eof() && line.starts_with(kOpening);
       bytes += line.size() + 1) {
    int64_t step = 0;
    std::from_chars(line.data() + line.find_first_not_of(' ', kOpening.size()), line.data() + line.size(), step);
    if (step > last_step) break;
    reached = step;
  }
  return {bytes, reached};
}

std::string open_line_for(const StepReport& report) {
  Answer::Fields fields{{"step", {report.step}},   {"loss", {report.loss}},       {"seconds", {report.seconds}},
                        {"epoch", {report.epoch}}, {"samples", {report.samples}}, {"lr", {report.learning_rate}}};
  Answer::Fields terms;
  for (const auto& [name, value] : report.terms) terms.push_back({name, {value}});
  if (!terms.empty()) fields.push_back({"terms", {terms}});
  std::string line = Answer{fields}.json();
  line.pop_back();
  return line;
}

}  // namespace

StepLog::StepLog(std::string path, int64_t steps_done, const std::optional<StepReport>& last, bool validates,
                 Notes notes)
    : path_(std::move(path)), validates_(validates), notes_(std::move(notes)) {
  std::error_code ignored;
  const bool continues = steps_done > 0 && std::filesystem::is_regular_file(path_, ignored);
  if (continues) {
    const auto [bytes, reached] = lines_up_to(path_, steps_done);
    std::filesystem::resize_file(path_, bytes, ignored);
    if (last && reached == steps_done - 1)
      pending_ = open_line_for(*last);  // the run was killed while that line waited
  }
  file_.open(path_, continues ? std::ios::app : std::ios::trunc);
}

StepLog::~StepLog() {
  notes_ = nullptr;
  write_pending();
}

void StepLog::add(const StepReport& report) {
  write_pending();
  pending_ = open_line_for(report) + std::exchange(before_, "");
  if (!validates_) write_pending();
}

void StepLog::add(const ValidationReport& report) {
  if (report.step == 0) {
    before_ = R"(,"validation_before":)" + detail::to_json(report.score, false);
  } else if (!pending_.empty()) {
    pending_ += R"(,"validation":)" + detail::to_json(report.score, false);
    write_pending();
  }
}

void StepLog::write_pending() {
  const std::string line = std::exchange(pending_, "");
  if (line.empty() || file_.bad() || file_ << line << "}\n" << std::flush) return;
  file_.setstate(std::ios::badbit);
  note(notes_, fmt::format("warning: {}: writing failed, so the log ends here", path_));
}

}  // namespace burnish::run
