#pragma once

#include "model/generation/decoder.h"

namespace burnish::model {

/// A decoder's programs, for one number of rows, one capacity, and a context of one set of shapes.
struct DecoderSteps {
  /// From the context to the state: empty caches, and then what depends on the context alone. Absent for a graph that
  /// has no cache. Its state is the context.
  std::optional<Session::Program> begin;

  /// These take the state, [rows, count] token ids and an int64 position. They write the caches in place, and give them
  /// as their first results. `read` takes `read_count` tokens from that position on. `score` takes one, and its last
  /// result is [rows, vocabulary]. With no cache it takes all `capacity` tokens, and scores at that position.
  std::optional<Session::Program> read;
  Session::Program score;

  int64_t read_count = 0;
  DType ids_dtype = DType::Int64;
};

/// `context` holds the arrays that `graph.inputs_for` leaves absent, in order.
DecoderSteps decoder_steps(const Session& session, const DecoderGraph& graph, int64_t rows, int64_t capacity,
                           const Arrays& context);

}  // namespace burnish::model
