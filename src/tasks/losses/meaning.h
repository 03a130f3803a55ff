#pragma once

#include "graph/node.h"

// What a model's scores are. A loss taken at the logits is exact where probabilities have rounded to 0 or 1.
namespace burnish::tasks {

enum class Meaning : uint8_t {
  Logits,  // or any other numbers
  LogProbabilities,
  Softmax,        // probabilities that sum to 1
  Sigmoids,       // a probability for each score
  Probabilities,  // clipped to 0..1
};

inline bool is_probability(Meaning meaning) { return meaning >= Meaning::Softmax; }

/// Finds the last softmax or sigmoid, however it is spelled, and checks with numbers that what follows it keeps its
/// values: rounding, means, clips, resizing and reshaping all do, and a logarithm gives log-probabilities.
Meaning meaning_of(const ir::Value& output);

/// "Softmax", "LogSoftmax" or "Sigmoid". Empty for any other meaning.
std::string_view ending_of(Meaning meaning);

/// Scores whose softmax along the last axis says what `output` does.
ir::Value as_class_logits(const ir::Value& output, Meaning meaning);

/// Scores whose sigmoids say what `output` does.
ir::Value as_binary_logits(const ir::Value& output, Meaning meaning);

/// True if the last axis is that of a dense layer's outputs, as where each token gets a class.
bool ends_in_dense_layer(ir::Value value);

}  // namespace burnish::tasks
