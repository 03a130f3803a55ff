#include "results/kernel_trace.h"

#include <algorithm>

#include "support/text.h"

namespace assay {
namespace {

constexpr size_t max_rows = 2000;
constexpr size_t max_running = 256;

/// Removes and returns the last field.
std::string_view take_last(std::string_view& fields) {
  const size_t comma = fields.rfind(',');
  const std::string_view last = fields.substr(comma + 1);
  fields = fields.substr(0, comma == std::string_view::npos ? 0 : comma);
  return last;
}

bool is_version_or_time(std::string_view field) {
  take_prefix(field, "v");
  return !field.empty() && is_digit(field.front());
}

std::string detail_of(const KernelUse& use) { return collapse_spaces(use.implementation + " " + use.problem); }

}  // namespace

void KernelTrace::read_line(std::string_view line) {
  constexpr std::string_view mark = "_verbose,";
  const size_t at = line.find(mark);
  if (at == std::string_view::npos) return;
  const std::string_view library = line.substr(0, at);
  const std::string_view fields = trim(line.substr(at + mark.size()));
  if (library.ends_with("burnish")) {
    read_burnish(fields);
  } else if (library.ends_with("onednn") || library.ends_with("dnnl") || library.ends_with("mkldnn")) {
    read_onednn(fields);
  }
}

void KernelTrace::read_burnish(std::string_view fields) {
  const std::string_view event = take_until(fields, ',');
  take_until(fields, ',');  // the device
  Line line;
  line.name = take_until(fields, ',');
  line.implementation = take_until(fields, ',');
  if (line.name.empty()) return;
  if (event == "start") {
    line.problem = fields;
    if (running_.size() == max_running) running_.erase(running_.begin());
    running_.push_back(use_of(line));
  } else if (event == "exec") {
    const auto milliseconds = parse_number(take_last(fields));
    line.problem = fields;
    const auto started = std::find_if(running_.rbegin(), running_.rend(), [&](const KernelUse& use) {
      return use.name == line.name && use.problem == line.problem;
    });
    if (started != running_.rend()) running_.erase(std::next(started).base());
    finish(line, milliseconds);
  }
}

void KernelTrace::read_onednn(std::string_view fields) {
  std::string_view event = take_until(fields, ',');
  while (is_version_or_time(event) || event == "primitive") event = take_until(fields, ',');
  const bool created = event == "create" || event.starts_with("create:cache_");
  if (!created && event != "exec") return;  // graph lines have other columns, and the rest are messages
  if (fields.starts_with("cpu") || fields.starts_with("gpu")) take_until(fields, ',');  // 0.x has no engine
  Line line;
  line.name = take_until(fields, ',');
  line.implementation = take_until(fields, ',');
  if (line.name.empty()) return;
  line.problem = take_last(fields);
  // Early GPU lines lack the time, and the problem of a one-dimensional reorder is a bare integer.
  const auto milliseconds = parse_number(line.problem);
  if (milliseconds) line.problem = take_last(fields);
  if (created) {
    created_since_ = use_of(line);
  } else {
    finish(line, milliseconds);
  }
}

void KernelTrace::finish(const Line& seen, std::optional<double> milliseconds) {
  const auto hash_of = [](const Line& line) {
    const std::hash<std::string_view> hash;
    return (hash(line.name) * 31 + hash(line.implementation)) * 31 + hash(line.problem);
  };
  Line line = seen;
  if (table_.size() >= max_rows && !row_of_hash_.contains(hash_of(line))) line.problem = "(other problems)";
  const auto [entry, is_new] = row_of_hash_.try_emplace(hash_of(line), table_.size());
  if (is_new) table_.push_back(use_of(line));
  KernelUse& row = table_[entry->second];
  ++row.calls;
  if (milliseconds) row.milliseconds = row.milliseconds.value_or(0) + *milliseconds;
  last_finished_ = entry->second;
  created_since_.reset();
}

KernelUse KernelTrace::use_of(const Line& line) {
  return {.name = std::string(line.name),
          .implementation = std::string(line.implementation),
          .problem = std::string(line.problem)};
}

void KernelTrace::name_kernel(Diagnosis& diagnosis) const {
  const auto name = [&](const KernelUse& use, const char* state) {
    diagnosis.kernel = use.name;
    diagnosis.kernel_state = state;
    diagnosis.kernel_detail = detail_of(use);
  };
  if (!running_.empty()) {
    name(running_.back(), "running");
  } else if (last_finished_) {
    name(table_[*last_finished_], "last finished");
    if (created_since_) diagnosis.kernel_detail += "; created after it: " + created_since_->name;
  } else if (created_since_) {
    name(*created_since_, "last created");
  }
}

}  // namespace assay
