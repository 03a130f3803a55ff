#include "train/made_up.h"

#include <algorithm>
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

// A later axis counts the samples too if it has the name of a first one, as in a recurrent layer's initial state.
bool counts_samples(const importer::Port& port, size_t axis, const std::vector<importer::Port>& ports) {
  if (axis == 0) return true;
  if (axis >= port.axis_names.size() || port.axis_names[axis].empty()) return false;
  return std::ranges::any_of(ports, [&](const importer::Port& other) {
    return !other.axis_names.empty() && other.axis_names[0] == port.axis_names[axis];
  });
}

Array made_up(const importer::Port& port, const std::vector<importer::Port>& ports, int64_t rows, const Notes& notes) {
  if (!port.shape) reject("the input '{}' declares no shape, so none can be made up; give data", port.name);
  Shape shape = *port.shape;
  bool guessed = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] >= 0) continue;
    const bool is_batch = counts_samples(port, axis, ports);
    shape[axis] = is_batch ? rows : shape.size() < 4 ? kSequenceLength : axis == 1 ? 3 : kImageSide;
    guessed = guessed || !is_batch;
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
    const Array array = made_up(port, network.file->inputs(), rows, notes);
    table.columns.push_back(data::Column::of(port.name, "the made-up '" + port.name + "'", array));
  }
  return table;
}

std::string add_made_up_target(data::Table& table, const Network& network, std::string& loss) {
  if (network.file->outputs().empty()) reject("{}: the model has no outputs to take a loss of", network.file->name());
  if (!loss.empty() && criterion_named(loss).source != Source::Data) return {};
  Shape shape = network.sketch_prediction(Inputs(network, table, nullptr, nullptr).whole())[0].shape();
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
