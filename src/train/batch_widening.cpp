#include "train/batch_widening.h"

#include <cmath>

#include "core/errors.h"
#include "train/arrangement.h"

namespace burnish::train {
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

runtime::Function prediction_of(const Network& network) {
  const auto body = [network](const ir::Values& inputs, ir::Reader& reader) {
    return ir::Values{network.predict(inputs, reader)};
  };
  return runtime::Function(body, network.target.unrounded());
}

}  // namespace

bool can_be_widened(const Network& network, const data::Table& table, const data::Column* target) {
  const int64_t fixed = network.fixed_batch();
  Network wide = network;
  wide.is_widened = true;
  try {
    Inputs inputs(wide, table, target, nullptr);
    // Rows from all over, since neighbours are often alike. Few lengths in a model are multiples of seven.
    const int64_t rows = std::min<int64_t>(inputs.rows(), fixed == 7 ? 5 : 7);
    std::vector<int64_t> chosen(rows);
    for (int64_t i = 0; i < rows; ++i) chosen[i] = i * inputs.rows() / rows;
    Arrays batch;
    inputs.gather(chosen, batch);
    const auto has_rows = [&](const Array& array) { return array.rank() > 0 && array.shape()[0] == rows; };
    if (rows < 2 || rows == fixed || !std::ranges::all_of(batch, has_rows)) return false;

    const Array together = prediction_of(wide)(batch)[0];
    if (!has_rows(together)) return false;
    const runtime::Function as_exported = prediction_of(network);
    double error = 0;
    double spread = 0;
    for (int64_t first = 0; first < rows; first += fixed) {
      const Array apart = as_exported(cycled(batch, first, fixed))[0];
      if (apart.rank() == 0 || apart.shape()[0] != fixed || apart.rows(0, 1).type() != together.rows(0, 1).type())
        return false;
      for (int64_t row = first; row < std::min(first + fixed, rows); ++row) {
        error += distance(apart.rows(row - first, 1), together.rows(row, 1));
        spread += distance(together.rows(row, 1), together.rows((row + 1) % rows, 1));
      }
    }
    return error < kAgreement * spread;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace burnish::train
