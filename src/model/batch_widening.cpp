#include "model/batch_widening.h"

#include <algorithm>
#include <cmath>

#include "compile/batch_axis.h"
#include "core/errors.h"
#include "model/ports.h"
#include "model/session.h"

namespace burnish::model {
namespace {

// Rows first, first + 1 and so on, going round.
Arrays cycled(const Arrays& arrays, int64_t first, int64_t rows) {
  Arrays results;
  for (const Array& array : arrays) {
    Type type = array.type();
    type.shape[0] = rows;
    results.push_back(Array::uninitialized(type));
    for (int64_t i = 0; i < rows; ++i) results.back().rows(i, 1).assign(array.rows((first + i) % array.shape()[0], 1));
  }
  return results;
}

double distance(const Array& a, const Array& b) {
  double squares = 0;
  for (int64_t i = 0; i < a.size(); ++i) squares += std::pow(a.get<double>(i) - b.get<double>(i), 2);
  return std::sqrt(squares);
}

// Widening guesses which lengths in the file's constants stand for the batch, so numbers confirm its result.
bool agrees_with_export(Network network, const Body& narrow, const Body& wide, const Arrays& batch) {
  constexpr double kAgreement = 1e-3;  // rounding moves a result by a millionth of how far the samples differ
  const int64_t fixed = network.fixed_batch();
  const int64_t rows = batch[0].shape()[0];
  network.target = network.target.unrounded();
  const Session session(std::move(network));
  Arrays together;
  session.run(session.compile(wide), batch, together);
  const Session::Program as_exported = session.compile(narrow);
  double error = 0;
  double spread = 0;
  for (int64_t first = 0; first < rows; first += fixed) {
    Arrays apart;
    session.run(as_exported, cycled(batch, first, fixed), apart);
    for (size_t i = 0; i < apart.size(); ++i) {
      if (together[i].rank() == 0 || together[i].shape()[0] != rows || apart[i].rank() == 0 ||
          apart[i].shape()[0] != fixed || apart[i].rows(0, 1).type() != together[i].rows(0, 1).type())
        return false;
      for (int64_t row = first; row < std::min(first + fixed, rows); ++row) {
        error += distance(apart[i].rows(row - first, 1), together[i].rows(row, 1));
        spread += distance(together[i].rows(row, 1), together[i].rows((row + 1) % rows, 1));
      }
    }
  }
  return error < kAgreement * spread;
}

}  // namespace

bool keeps_samples_apart(const Sketch& sketch, const Axes& axes) {
  ir::Values outputs = sketch.results;
  outputs.insert(outputs.end(), sketch.reads.begin(), sketch.reads.end());
  const auto found = compile::batch_axes(outputs, sketch.arguments, axes);
  for (size_t i = 0; found && i < outputs.size(); ++i) {
    if ((*found)[i] != kShared && ((*found)[i] != 0 || i >= sketch.results.size())) return false;
  }
  return found.has_value();
}

bool can_be_widened(const Network& network, const Body& body, const Arrays& batch) {
  const Axes axes = sample_axes(network.file());
  if (batch.empty() || std::ranges::any_of(axes, [](int64_t axis) { return axis != 0; })) return false;
  const Body wide = [&](Trace& model, const ir::Values& inputs) {
    model.tracing.widen_from = network.fixed_batch();
    return body(model, inputs);
  };
  try {
    // Widening copies the first row of a constant that has one for each sample, which hides what the others held.
    const int64_t fixed = network.fixed_batch();
    if (fixed > 1 && !keeps_samples_apart(sketch(network, body, cycled(batch, 0, fixed)), axes)) return false;
    return keeps_samples_apart(sketch(network, wide, batch), axes) && agrees_with_export(network, body, wide, batch);
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace burnish::model
