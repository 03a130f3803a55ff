#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace assay {

enum class Status { Passed, Flaky, Failed, Crashed, TimedOut, Skipped, Suppressed };

std::string_view status_name(Status status);
std::optional<Status> parse_status(std::string_view name);

inline bool is_pass(Status status) { return status == Status::Passed || status == Status::Flaky; }
inline bool is_skip(Status status) { return status == Status::Skipped || status == Status::Suppressed; }
inline bool is_failure(Status status) { return !is_pass(status) && !is_skip(status); }

/// The calls of one kernel on one problem within a case.
struct KernelUse {
  std::string name;
  std::string implementation;
  std::string problem;
  int64_t calls = 0;
  std::optional<double> milliseconds;
};

/// A file that a test left. One that is too large has only its size, and one that is missing only its name.
struct Attachment {
  std::string name;
  std::optional<int64_t> bytes;
  std::string text;
  std::string base64;  // instead of `text`, for a binary file
};

/// What few cases have: why one did not pass, and what it recorded. An empty field is unknown.
struct Diagnosis {
  std::string message;
  std::string outcome;   // finer than the status: "expected failure", "error in set-up"
  std::string location;  // "file:line"
  std::string kernel;
  std::string kernel_state;  // "running", "last finished" or "last created"
  std::string kernel_detail;
  std::string signal;
  std::string python_stack;
  std::string backtrace;
  std::string reproduce;
  bool passes_alone = false;
  std::vector<std::string> poisoned_by;  // earlier cases of its process that make it fail
  std::vector<std::pair<std::string, std::string>> properties;
  std::vector<Attachment> attachments;
};

/// The texts that a case's JSON has only when they are known, by their keys.
inline constexpr std::array<std::pair<const char*, std::string Diagnosis::*>, 9> optional_diagnosis_fields = {
    {{"message", &Diagnosis::message},
     {"outcome", &Diagnosis::outcome},
     {"location", &Diagnosis::location},
     {"kernel_state", &Diagnosis::kernel_state},
     {"kernel_detail", &Diagnosis::kernel_detail},
     {"signal", &Diagnosis::signal},
     {"python_stack", &Diagnosis::python_stack},
     {"backtrace", &Diagnosis::backtrace},
     {"reproduce", &Diagnosis::reproduce}}};

struct Attempt {
  Status status = Status::Passed;
  bool traced = false;  // the extra run that looks for the kernel; it has no say in the verdict
  std::optional<int> worker;
  std::optional<double> started;
  std::optional<double> seconds;
  std::string output;
};

class Case {
 public:
  std::string name;
  Status status = Status::Passed;
  std::optional<int> shard;
  std::optional<int> worker;
  std::optional<double> started;
  std::optional<double> seconds;
  std::optional<std::string> output;
  std::string parameters;
  std::vector<Attempt> attempts;  // all of them, where there was more than one
  std::vector<KernelUse> kernels;

  bool has_diagnosis() const { return diagnosis_ != nullptr; }
  const Diagnosis& diagnosis() const;
  Diagnosis& edit_diagnosis();
  Attempt as_attempt() const;

 private:
  std::unique_ptr<Diagnosis> diagnosis_;  // apart, since a log may hold a million cases that need none
};

struct Target {
  std::string name;
  std::optional<Status> stated_status;  // a page may show a failed target and only its passing cases
  std::optional<double> started;
  std::optional<double> seconds;
  std::vector<Case> cases;

  Status status() const;
  bool fails_without_a_case() const;

  /// Fills in whichever of `started` and `seconds` is unknown from the cases.
  void infer_times();
};

struct Totals {
  size_t passed = 0;
  size_t failed = 0;
  size_t skipped = 0;

  void add(const Target& target);
};

struct Report {
  std::vector<Target> targets;
  bool interrupted = false;

  Totals totals() const;
};

/// Joins the targets that have one name, which is how shards come together. The order is that of their first parts.
std::vector<Target> merge_targets(std::vector<Target> parts);

}  // namespace assay
