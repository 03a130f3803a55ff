#include "train/evaluation.h"

#include <algorithm>

#include "core/errors.h"

namespace burnish::train {

namespace {

// `forward` is traced with `weights` as arguments.
Score score_of(const decltype(Objective::predict)& forward, const Arrays& weights, const runtime::Target& target,
               Examples& examples) {
  const auto measure = [&](const ir::Values& arguments, ir::Reader& reader) {
    const auto inputs = arguments.begin() + std::ssize(weights);
    const ir::Value output = forward({arguments.begin(), inputs}, {inputs, arguments.end() - 1}, reader)[0];
    ir::Values results = examples.loss().total(output, arguments.back());
    std::ranges::copy(examples.loss().hits(output, arguments.back()), std::back_inserter(results));
    return results;
  };
  const runtime::Function function(measure, target);
  Arrays arguments = weights;
  Arrays results;
  std::vector<double> totals;
  for_each_piece(examples.rows(), examples.piece(), [&](std::span<const int64_t> rows) {
    const Batch& batch = examples.gather(rows);
    arguments.resize(weights.size());
    arguments.insert(arguments.end(), batch.inputs.begin(), batch.inputs.end());
    arguments.push_back(batch.targets[0]);
    function.run(arguments, results);
    totals.resize(results.size());
    for (size_t i = 0; i < results.size(); ++i) totals[i] += results[i].get<double>(0);
  });
  Score score{.loss = totals[0] / totals[1], .samples = std::ssize(examples.rows())};
  if (totals.size() > 2) score.accuracy = totals[2] / totals[3];
  return score;
}

}  // namespace

Score evaluate(const Network& network, Examples& examples) {
  const auto forward = [&](const ir::Values&, const ir::Values& inputs, ir::Reader& reader) {
    return network.trace(inputs, reader);
  };
  return score_of(forward, {}, network.target, examples);
}

Score evaluate(const Step& step, const runtime::Target& target, Examples& examples) {
  return score_of(std::bind_front(&Step::predict, &step), step.stored_weights(), target, examples);
}

Arrays predict(const Network& network, const runtime::Function& inference, Inputs& inputs, int64_t batch_size) {
  if (inputs.go_whole(batch_size)) return inference(inputs.whole());
  Arrays batch;
  Arrays pieces;
  Arrays joined(network.file->outputs().size());
  for_each_piece(all_axes(inputs.rows()), inputs.piece_for(batch_size), [&](std::span<const int64_t> rows) {
    inputs.gather(rows, batch);
    inference.run(batch, pieces);
    for (size_t i = 0; i < joined.size(); ++i) {
      join_rows(joined[i], pieces[i], rows, inputs.rows(), "the output '" + network.file->outputs()[i].name + "'");
    }
  });
  return joined;
}

void join_rows(Array& joined, const Array& piece, std::span<const int64_t> rows, int64_t all_rows,
               const std::string& what) {
  const int64_t count = std::ssize(rows);
  if (count == all_rows) {
    joined = piece;
    return;
  }
  Type type = piece.type();
  const bool has_rows = type.rank() > 0 && type.shape[0] == count;
  if (has_rows) type.shape[0] = all_rows;
  if (!has_rows || (joined && joined.type() != type)) {
    reject("{} is {} for a batch of {}, so batches cannot be joined; feed the arrays whole, with no batch size", what,
           to_string(piece.type()), count);
  }
  if (!joined) joined = Array::uninitialized(type);
  joined.rows(rows[0], count).assign(piece);
}

}  // namespace burnish::train
