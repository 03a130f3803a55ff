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

/// Where a criterion's targets come from.
enum class Source : uint8_t {
  Data,
  NextTokens,  // the input's own tokens, one position on
  Pairs,       // the position of each text's partner in the batch
};

/// A loss that can be asked for by name.
struct Criterion {
  std::string_view name;
  Targets targets;

  /// With `Targets::Classes`, the classes lie along the last axis.
  ir::Losses (*apply)(const ir::Value& prediction, const ir::Value& target, const ir::ClassOptions& options);

  Source source = Source::Data;
};

std::span<const Criterion> all_criteria();

/// Rejects an unknown name, and lists the known ones.
const Criterion& criterion_named(std::string_view name);

/// The scores whose softmax along the last axis says what `prediction` does, and the name of what lies between the two,
/// which is empty if they are the same. A loss taken there is exact where probabilities have rounded to 0 or 1.
std::pair<ir::Value, std::string_view> logits_of(const ir::Value& prediction);

/// The operand of the Sigmoid that made `prediction`; else an absent value.
ir::Value logits_behind_sigmoid(const ir::Value& prediction);

/// True if the operation that made `prediction` keeps it between 0 and 1.
bool is_probability(const ir::Value& prediction);

}  // namespace burnish::train
