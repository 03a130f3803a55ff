#include "train/made_up.h"

#include <random>

#include "core/errors.h"
#include "train/criteria.h"

namespace burnish::train {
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

Array made_up(const importer::Port& port, int64_t rows, const Notes& notes) {
  if (!port.shape) reject("the input '{}' declares no shape, so none can be made up; give data", port.name);
  Shape shape = *port.shape;
  bool guessed = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] >= 0) continue;
    shape[axis] = axis == 0 ? rows : shape.size() < 4 ? kSequenceLength : axis == 1 ? 3 : kImageSide;
    guessed = guessed || axis > 0;
  }
  if (guessed) note(notes, fmt::format("'{}' has free axes, and is taken as {}", port.name, to_string(shape)));
  const Type type{port.dtype, shape};
  if (port.name.find("mask") != std::string::npos) return drawn(type, [](auto&) { return 1; });
  if (is_inexact(port.dtype)) return made_up_numbers(type);
  // Any table that integers might index has these two rows.
  return drawn(type, std::uniform_int_distribution<int>(0, 1));
}

}  // namespace

Array made_up_numbers(const Type& type) { return drawn(type, std::normal_distribution<double>()); }

data::Table made_up_inputs(const Network& network, int64_t rows, const Notes& notes) {
  data::Table table{"the made-up data"};
  for (const importer::Port& port : network.file->inputs()) {
    table.columns.push_back(data::Column::of(port.name, "the made-up '" + port.name + "'", made_up(port, rows, notes)));
  }
  return table;
}

std::string add_made_up_target(data::Table& table, const Network& network, std::string& loss) {
  const ir::Values outputs = network.sketch(Inputs(network, table, nullptr, nullptr).whole());
  if (outputs.empty()) reject("{}: the model has no outputs to take a loss of", network.file->name());
  Shape shape = outputs[0].shape();
  if (loss.empty()) loss = shape.size() == 2 && shape[1] > 1 ? "cross-entropy" : "mse";
  Array target;
  if (criterion_named(loss).targets == Targets::Classes && shape.size() > 1 && shape[1] > 0) {
    const int64_t classes = shape[1];
    shape.erase(shape.begin() + 1);
    target = drawn({DType::Int64, shape}, std::uniform_int_distribution<int64_t>(0, classes - 1));
  } else {
    target = drawn({DType::Float32, shape}, [](auto&) { return 1; });  // which every other loss takes
  }
  return table.columns.emplace_back(data::Column::of("made-up target", "the made-up target", target)).name;
}

}  // namespace burnish::train
