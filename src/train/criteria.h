#pragma once

#include <span>

#include "ops/losses.h"

namespace burnish::train {

/// What a criterion's targets mean, which decides how they are checked and how accuracy is counted.
enum class Targets : uint8_t {
  Classes,        // labels, or a probability per class
  Probabilities,  // each from 0 to 1, and each a decision of its own
  Signs,          // each -1 or 1
  Flags,          // each 0 or 1
  Numbers,
};

/// A loss that can be asked for by name.
struct Criterion {
  std::string_view name;
  Targets targets;

  /// With `Targets::Classes`, the classes lie along the last axis.
  ir::Losses (*apply)(const ir::Value& prediction, const ir::Value& target, const ir::ClassOptions& options);
};

std::span<const Criterion> all_criteria();

/// Rejects an unknown name, and lists the known ones.
const Criterion& criterion_named(std::string_view name);

/// The operand of the Softmax along the last axis, or of the Sigmoid, that made `prediction`; else an absent value.
/// A loss taken there is exact where the probabilities have rounded to 0 or 1.
ir::Value logits_behind_softmax(const ir::Value& prediction);
ir::Value logits_behind_sigmoid(const ir::Value& prediction);

/// True if the operation that made `prediction` keeps it between 0 and 1.
bool is_probability(const ir::Value& prediction);

}  // namespace burnish::train
