#include "train/input_matching.h"

#include <algorithm>
#include <array>

#include "core/errors.h"
#include "data/cells.h"
#include "data/text.h"
#include "data/text_columns.h"
#include "train/token_inputs.h"

namespace burnish::train {
namespace {

using data::Column;
using importer::Port;

// The y comes last, because in a table it may be a coordinate.
constexpr std::array<std::string_view, 4> kTargetNames{"label", "labels", "target", "y"};

// The port's own shape for this many rows, if it is fixed and a row holds as many elements as one of `shape`.
std::optional<Shape> reshaped_to_fit(const Port& port, const Shape& shape) {
  if (shape.empty() || port.shape->empty()) return std::nullopt;
  Shape fitted = *port.shape;
  fitted[0] = shape[0];
  if (std::ranges::min(fitted) < 0 || element_count(fitted) != element_count(shape)) return std::nullopt;
  return fitted;
}

std::string way_out(const Port& port, const Shape& shape) {
  if (shape.size() == 4 && fits(port, permuted(shape, {0, 3, 1, 2}), true)) {
    return "the data looks channels-last (NHWC) and the model is channels-first (NCHW): save it with "
           "transpose(0, 3, 1, 2)";
  }
  if (shape.size() == 4 && fits(port, permuted(shape, {0, 2, 3, 1}), true)) {
    return "the data looks channels-first (NCHW) and the model is channels-last (NHWC): save it with "
           "transpose(0, 2, 3, 1)";
  }
  Shape batched = shape;
  batched.insert(batched.begin(), 1);
  if (fits(port, batched, true)) return "it looks like one sample: add a first axis of length 1";
  if (fits(port, shape, true))
    return fmt::format("the file fixes the first axis: give {} at a time", port.shape->at(0));
  if (const auto fitted = reshaped_to_fit(port, shape)) return "reshape it to " + to_string(*fitted);
  return "give data of that shape";
}

bool is_input(const importer::ModelFile& file, std::string_view name) {
  return std::ranges::find(file.inputs(), name, &Port::name) != file.inputs().end();
}

// Data that was tokenized for another model may have these, which this one does not take.
bool is_token_helper(std::string_view name) { return name == "attention_mask" || name == "token_type_ids"; }

// An array of words in a .npz file is some note about the data. In a table it is a column like any other.
std::vector<const Column*> other_columns(const importer::ModelFile& file, const data::Table& table,
                                         const Column* target) {
  std::vector<const Column*> others;
  for (const Column& column : table.columns) {
    const bool counts =
        (column.unreadable.empty() || column.is_from_text || column.picture) && !is_token_helper(column.name);
    if (&column != target && counts && !is_input(file, column.name)) others.push_back(&column);
  }
  return others;
}

// A table's columns, in the file's order, are the features of a lone input.
Column features_for(const Port& port, const std::vector<const Column*>& columns, const std::string& source,
                    const Notes& notes) {
  const auto is_list = [](const Column* column) { return column->type.rank() > 1; };
  if (std::ranges::count_if(columns, is_list) == 1) return **std::ranges::find_if(columns, is_list);
  const std::string listed =
      fmt::format("{} columns from '{}' to '{}'", columns.size(), columns.front()->name, columns.back()->name);
  const Shape shape{1, std::ssize(columns)};
  if (!fits(port, shape, true) && !reshaped_to_fit(port, shape)) {
    reject(
        "{}: the {} do not fit the model's input '{}', which expects {}; name the target, and remove any other "
        "column that is not a feature",
        source, listed, port.name, declared_type(port));
  }
  note(notes, fmt::format("{}: the {} are the input '{}'", source, listed, port.name));
  Column features = data::side_by_side(columns, is_float(port.dtype) ? port.dtype : DType::Float64, source);
  features.name.clear();
  for (const Column* column : columns) features.name += (features.name.empty() ? "" : ",") + column->name;
  return features;
}

}  // namespace

std::string declared_type(const Port& port) {
  std::string text(name_of(port.dtype));
  if (!port.shape) return text + " of any shape";
  text += '[';
  for (size_t axis = 0; axis < port.shape->size(); ++axis) {
    const bool named = axis < port.axis_names.size() && !port.axis_names[axis].empty();
    const int64_t length = (*port.shape)[axis];
    if (axis > 0) text += ',';
    text += length >= 0 ? std::to_string(length) : named ? port.axis_names[axis] : "?";
  }
  return text + ']';
}

std::string names_of(const std::vector<Port>& ports) {
  std::string text;
  for (const Port& port : ports) text += fmt::format("{}'{}'", text.empty() ? "" : ", ", port.name);
  return text;
}

bool fits(const Port& port, const Shape& shape, bool any_rows) {
  if (!port.shape) return true;
  if (port.shape->size() != shape.size()) return false;
  for (size_t axis = any_rows ? 1 : 0; axis < shape.size(); ++axis) {
    if ((*port.shape)[axis] >= 0 && (*port.shape)[axis] != shape[axis]) return false;
  }
  return true;
}

Column column_for(const Port& port, const importer::ModelFile& file, const data::Table& table, const Column* target,
                  const Notes& notes) {
  const Column* named = table.find(port.name);
  const auto others = other_columns(file, table, target);
  // In a table of x, y and z, the x is one feature, and not the whole of an input that has the same name.
  const bool is_one_feature = named != nullptr && named->is_from_text && named->type.rank() <= 1 &&
                              file.inputs().size() == 1 && !fits(port, {1}, true) && !fits(port, {1, 1}, true);
  if (named != nullptr && !is_one_feature) return *named;
  if (file.inputs().size() == 1) {
    std::vector<const Column*> features;
    for (const Column& column : table.columns) {
      if (&column != target && column.is_from_text) features.push_back(&column);
    }
    if (features.size() > 1) return features_for(port, features, table.source, notes);
    if (named != nullptr) return *named;
    if (others.size() == 1) return *others[0];
    if (table.columns.size() == 1) return table.columns[0];
  }
  reject("{}: no array is named '{}', which the model takes as {}; the data holds {}; name an array after each input",
         table.source, port.name, declared_type(port), table.contents());
}

data::Feed feed_for(const Port& port, const Column& column, bool any_rows) {
  column.require_readable();
  const Shape& shape = column.type.shape;
  if (fits(port, shape, any_rows)) return {column, {port.dtype, shape}};
  // Grey pictures have one order of pixels, wherever the model puts its one channel or if it flattens them.
  // Text has no other way to give a shape than a flat row.
  if ((column.is_image && shape.size() == 3) || (column.is_from_text && shape.size() <= 2)) {
    if (const auto fitted = reshaped_to_fit(port, shape)) return {column, {port.dtype, *fitted}};
  }
  reject("{}: it is {}, but the model's input '{}' expects {}; {}", column.place, to_string(column.type), port.name,
         declared_type(port), way_out(port, shape));
}

data::ImageFeed image_feed_for(const Port& port, const Column& column, const DatasetOptions& options, int threads,
                               const Notes& notes) {
  const Shape shape = port.shape.value_or(Shape(4, -1));
  const auto counts_channels = [&](size_t axis) { return shape[axis] == 1 || shape[axis] == 3; };
  const bool takes_pixels = shape.size() == 4 && (is_float(port.dtype) || port.dtype == DType::UInt8);
  const bool is_last = takes_pixels && !counts_channels(1) && counts_channels(3);
  if (!takes_pixels || !(is_last || counts_channels(1) || shape[1] < 0)) {
    reject(
        "{}: it holds images, but the model's input '{}' is {}, and not [N,C,H,W] or [N,H,W,C] with 1 or 3 channels; "
        "prepare the images first, and give an array",
        column.place, port.name, declared_type(port));
  }
  const Shape sides = is_last ? permuted(shape, {0, 3, 1, 2}) : shape;
  const auto resolved = data::resolve_preparation({sides[1], sides[2], sides[3], !is_float(port.dtype)}, options);
  note(notes, fmt::format("{}: the images are {}", column.place, resolved.describe()));
  return {column, resolved.preparation, data::augmentations_named(options.augment), port.dtype, is_last, threads};
}

const Column* find_target(const importer::ModelFile& file, const data::Table& table, const std::string& name) {
  if (!name.empty()) {
    const Column* named = table.find(name);
    if (named == nullptr)
      reject("{}: the target '{}' is not among its arrays: {}", table.source, name, table.contents());
    return named;
  }
  for (const std::string_view usual : kTargetNames) {
    for (const Column& column : table.columns) {
      if (data::same_word(column.name, usual) && !is_input(file, column.name)) return &column;
    }
  }
  const auto is_supplied = [&](const Port& port) {
    return table.find(port.name) != nullptr || is_made_from_tokens(port, file, table);
  };
  auto others = other_columns(file, table, nullptr);
  if (needs_tokenizing(file, table)) {
    for (const Column* text : data::find_text_columns(table, nullptr, false)) std::erase(others, text);
  }
  return std::ranges::all_of(file.inputs(), is_supplied) && others.size() == 1 ? others[0] : nullptr;
}

}  // namespace burnish::train
