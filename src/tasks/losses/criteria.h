#pragma once

#include <span>

#include "ops/losses.h"

namespace burnish::tasks {

/// What a criterion's targets mean, which decides how they are checked.
enum class TargetKind : uint8_t {
  Classes,        // labels, or a probability per class
  Probabilities,  // each from 0 to 1, and each a decision of its own
  Signs,          // each -1 or 1
  Flags,          // each 0 or 1
  Numbers,
};

/// A loss that can be asked for by name.
struct Criterion {
  std::string_view name;

  /// The task that naming it implies, unless `other_task` recognises the job.
  std::string_view task, other_task;

  TargetKind targets = TargetKind::Numbers;

  /// With `TargetKind::Classes`, the classes lie along the last axis. Null for a loss that its task computes.
  ir::Losses (*apply)(const ir::Value& prediction, const ir::Value& target, const ir::ClassOptions& options) = nullptr;
};

std::span<const Criterion> all_criteria();

/// Rejects an unknown name, and lists the known ones.
const Criterion& criterion_named(std::string_view name);

/// The same, but rejects one that is not for this task too.
const Criterion& criterion_for(std::string_view task, std::string_view name);

/// A sum over a batch would overflow or lose its small terms in 16 bits.
ir::Value at_least_float32(const ir::Value& x);

}  // namespace burnish::tasks
