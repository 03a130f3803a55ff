#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "results/results.h"

namespace assay {

/// Whether the text reports that a device or a library could not launch a kernel.
bool mentions_launch_error(std::string_view text);

/// The first lines of a failure's text, without its source location, as one short line.
std::string summarise(std::string_view failure);

/// One line that joins `reason`, which may be empty, with the most telling part of the output.
std::string failure_message(std::string_view reason, std::string_view output);

/// The "file:line" of the first failed assertion in the output, or nothing.
std::string failure_location(std::string_view output);

/// What is known of a failure, a line or more for each fact.
std::string describe(const Diagnosis& diagnosis, bool with_stacks = true);

/// What failures of one origin share: the kernel, the case that poisoned them, or else the message with its numbers
/// blanked.
std::string cause_of(const Case& test);

struct Cause {
  struct Member {
    const Target* target;
    const Case* test;
  };
  std::string description;
  std::vector<Member> members;

  /// The members' message if they all have the same, and else the description.
  const std::string& title() const;
};

/// The report's failures by cause, the commonest first.
std::vector<Cause> group_failures(const Report& report);

}  // namespace assay
