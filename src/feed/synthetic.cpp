#include "feed/synthetic.h"

#include <algorithm>
#include <random>
#include <utility>

#include "core/errors.h"
#include "feed/token_inputs.h"
#include "model/ports.h"

namespace burnish::feed {
namespace {

constexpr int64_t kSequenceLength = 128;
constexpr int64_t kImageSide = 224;

template <class Draw>
Array drawn(const Type& type, Draw draw) {
  std::mt19937_64 random(type.size());
  const Array array = Array::uninitialized(type);
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, static_cast<double>(draw(random)));
  return array;
}

Array synthetic_input(const importer::Port& port, const importer::ModelFile& file, int64_t rows, const Notes& notes) {
  if (!port.shape) reject("the input '{}' declares no shape, so no random one can be made; give data", port.name);
  Shape shape = *port.shape;
  bool guessed = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] >= 0) continue;
    const bool is_batch = std::cmp_equal(axis, model::sample_axis(port, file));
    if (role_of(port, file) == TokenRole::Cache && !is_batch) {
      shape[axis] = 0;
      continue;
    }
    shape[axis] = is_batch ? rows : shape.size() < 4 ? kSequenceLength : axis == 1 ? 3 : kImageSide;
    guessed = guessed || !is_batch;
  }
  if (guessed) note(notes, fmt::format("'{}' has free axes, and is taken as {}", port.name, to_string(shape)));
  const Type type{port.dtype, shape};
  if (port.name.find("mask") != std::string::npos) return drawn(type, [](auto&) { return 1; });
  if (is_inexact(port.dtype)) return normal_numbers(type);
  return whole_numbers_below(2, type);  // any table that they might index has two rows
}

}  // namespace

Array normal_numbers(const Type& type) { return drawn(type, std::normal_distribution<double>()); }

Array whole_numbers_below(int64_t limit, const Type& type) {
  return drawn(type, std::uniform_int_distribution<int64_t>(0, limit - 1));
}

data::Table synthetic_inputs(const importer::ModelFile& file, int64_t rows, const Notes& notes) {
  data::Table table{"the synthetic data"};
  for (const importer::Port& port : file.inputs())
    table.columns.push_back(
        data::Column::of(port.name, "the synthetic '" + port.name + "'", synthetic_input(port, file, rows, notes)));
  return table;
}

}  // namespace burnish::feed
