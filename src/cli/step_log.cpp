#include "cli/step_log.h"

#include <charconv>
#include <filesystem>

#include "cli/json.h"

namespace burnish::cli {
namespace {

// The length of the whole lines, from the first on, that are about steps up to this one.
size_t bytes_up_to(const std::string& path, int64_t last_step) {
  constexpr std::string_view kOpening = R"({"step":)";
  std::ifstream lines(path);
  size_t bytes = 0;
  for (std::string line; std::getline(lines, line) && !lines.eof() && line.starts_with(kOpening);
       bytes += line.size() + 1) {
    int64_t step = 0;
    std::from_chars(line.data() + kOpening.size(), line.data() + line.size(), step);
    if (step > last_step) break;
  }
  return bytes;
}

}  // namespace

StepLog::StepLog(const std::string& path, int64_t steps_done) {
  std::error_code ignored;
  const bool continues = steps_done > 0 && std::filesystem::is_regular_file(path, ignored);
  if (continues) std::filesystem::resize_file(path, bytes_up_to(path, steps_done), ignored);
  file_.open(path, continues ? std::ios::app : std::ios::trunc);
}

bool StepLog::add(const StepReport& report) {
  if (file_.bad() || file_ << to_json(report) << std::flush) return true;
  file_.setstate(std::ios::badbit);
  return false;
}

}  // namespace burnish::cli
