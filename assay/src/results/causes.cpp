#include "results/causes.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <unordered_map>

#include "support/text.h"

namespace assay {
namespace {

constexpr size_t longest_message = 240;
constexpr int max_message_lines = 5;
constexpr int max_searched_lines = 10'000;

/// "conv_test.cc:20", or the same followed by ": Failure" or ": Skipped".
bool is_location(std::string_view line) {
  if (line.ends_with(": Failure") || line.ends_with(": Skipped") || line == "unknown file") return true;
  const size_t colon = line.rfind(':');
  return colon != std::string_view::npos && !contains(line, " ") && parse_integer(line.substr(colon + 1));
}

std::string_view line_around(std::string_view text, size_t offset) {
  text.remove_prefix(text.rfind('\n', offset) + 1);
  return take_until(text, '\n');
}

size_t find_any(std::string_view text, std::initializer_list<std::string_view> patterns) {
  for (const std::string_view pattern : patterns) {
    if (const size_t at = text.find(pattern); at != std::string_view::npos) return at;
  }
  return std::string_view::npos;
}

size_t find_launch_error(std::string_view text) {
  return find_any(text, {"CUDA error", "CUDA_ERROR_", "cudaError", "HIP error", "hipError", "launch failure",
                         "illegal memory access", "device-side assert", "_STATUS_EXECUTION_FAILED",
                         "could not execute a primitive"});
}

std::string find_error_text(std::string_view output) {
  for (const std::string_view pattern : {": Failure\n", ": error: "}) {
    if (const size_t at = output.find(pattern); at != std::string_view::npos) {
      return summarise(output.substr(at + pattern.size()));
    }
  }
  size_t at = find_any(output, {"SUMMARY: ", "what():", "Assertion ", "Check failed"});
  if (at == std::string_view::npos) at = find_launch_error(output);
  return at == std::string_view::npos ? "" : summarise(line_around(output, at));
}

/// Sizes, shapes and addresses become "N". Digits within a word stay, so that f32 and f16 differ.
std::string blank_numbers(std::string_view message) {
  const auto is_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
  std::string result;
  for (size_t i = 0; i < message.size();) {
    if (!is_digit(message[i]) || (i > 0 && is_word(message[i - 1]))) {
      result += message[i++];
      continue;
    }
    const auto joins_digits = [&] {
      return contains(".,-+", message.substr(i, 1)) && i + 1 < message.size() && is_digit(message[i + 1]);
    };
    while (i < message.size() && (is_word(message[i]) || joins_digits())) ++i;
    if (result.ends_with(" -")) result.pop_back();
    result += 'N';
  }
  return result;
}

std::string list_of_culprits(const Diagnosis& diagnosis) {
  std::string names;
  for (const std::string& name : diagnosis.poisoned_by) names += (names.empty() ? "" : " and ") + name;
  return names;
}

}  // namespace

bool mentions_launch_error(std::string_view text) { return find_launch_error(text) != std::string_view::npos; }

std::string summarise(std::string_view failure) {
  failure = trim(failure);
  std::string joined;
  for (int count = 0; count < max_message_lines && !failure.empty(); ++count) {
    const std::string_view line = trim(take_until(failure, '\n'));
    const bool ends_message =
        line.empty() || is_location(line) || line.starts_with("at ") || contains(line, "_verbose,");
    if (ends_message && !joined.empty()) break;
    if (!is_location(line) && line != "Failed") joined.append(line.substr(0, 2 * longest_message)) += ' ';
  }
  std::string message = collapse_spaces(joined);
  if (message.size() > longest_message) {
    size_t end = longest_message;
    while (end > 0 && (static_cast<unsigned char>(message[end]) & 0xC0U) == 0x80) --end;  // not in mid-character
    message.replace(end, std::string::npos, "...");
  }
  return message;
}

std::string failure_message(std::string_view reason, std::string_view output) {
  const std::string error_text = find_error_text(output);
  if (reason.empty()) return error_text.empty() ? summarise(output) : error_text;
  return std::string(reason) + (error_text.empty() ? "" : ": " + error_text);
}

std::string failure_location(std::string_view output) {
  for (int lines = 0; lines < max_searched_lines && !output.empty(); ++lines) {
    std::string_view line = trim(take_until(output, '\n'));
    // GoogleTest's reports give the place alone on their first line.
    if (const size_t end = find_any(line, {": Failure", ": error: ", ": ERROR: ", ": FAILED:"}); end != line.npos) {
      line = line.substr(0, end);
    } else if (lines > 0) {
      continue;
    }
    const size_t colon = line.rfind(':');
    if (colon != line.npos && contains(line.substr(0, colon), ".") && !contains(line, ": ") &&
        parse_integer(line.substr(colon + 1))) {
      return std::string(line);
    }
  }
  return "";
}

std::string describe(const Diagnosis& diagnosis, bool with_stacks) {
  std::string text = diagnosis.message + "\n";
  if (!diagnosis.kernel.empty()) {
    text += diagnosis.kernel_state + ": " + diagnosis.kernel + " " + diagnosis.kernel_detail + "\n";
  }
  if (!diagnosis.poisoned_by.empty()) {
    text += "passes alone; poisoned by " + list_of_culprits(diagnosis) + "\n";
  } else if (diagnosis.passes_alone) {
    text += "passes alone; no earlier case was found to make it fail\n";
  }
  if (!diagnosis.reproduce.empty()) text += "reproduce: " + diagnosis.reproduce + "\n";
  return with_stacks ? text + diagnosis.python_stack + diagnosis.backtrace : text;
}

const std::string& Cause::title() const {
  const Diagnosis& first = members.front().test->diagnosis();
  const auto has_same_message = [&](const Member& member) { return member.test->diagnosis().message == first.message; };
  const bool is_by_message = first.kernel.empty() && first.poisoned_by.empty() && !first.message.empty();
  return is_by_message && std::ranges::all_of(members, has_same_message) ? first.message : description;
}

std::string cause_of(const Case& test) {
  const Diagnosis& diagnosis = test.diagnosis();
  if (!diagnosis.kernel.empty()) return "kernel " + diagnosis.kernel + " (" + diagnosis.kernel_state + ")";
  if (!diagnosis.poisoned_by.empty()) return "poisoned by " + list_of_culprits(diagnosis);
  return diagnosis.message.empty() ? "no message" : blank_numbers(diagnosis.message);
}

std::vector<Cause> group_failures(const Report& report) {
  std::vector<Cause> causes;
  std::unordered_map<std::string, size_t> index;
  for (const Target& target : report.targets) {
    for (const Case& test : target.cases) {
      if (!is_failure(test.status)) continue;
      const auto [entry, is_new] = index.try_emplace(cause_of(test), causes.size());
      if (is_new) causes.push_back({.description = entry->first});
      causes[entry->second].members.push_back({&target, &test});
    }
  }
  std::ranges::stable_sort(causes, std::greater{}, [](const Cause& cause) { return cause.members.size(); });
  return causes;
}

}  // namespace assay
