#include "feed/matching.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "core/errors.h"
#include "data/formats/cells.h"
#include "data/image/folder.h"
#include "data/text.h"
#include "feed/features.h"
#include "feed/token_inputs.h"
#include "model/ports.h"

namespace burnish::feed {
namespace {

using data::Column;
using importer::Port;
using model::declared_type;
using model::fits;

// The port's own shape for this many rows, if it is fixed and a row holds as many elements as one of `shape`.
std::optional<Shape> reshaped_to_fit(const Port& port, const Shape& shape) {
  if (shape.empty() || port.shape->empty()) return std::nullopt;
  Shape fitted = *port.shape;
  fitted[0] = shape[0];
  if (std::ranges::min(fitted) < 0 || element_count(fitted) != element_count(shape)) return std::nullopt;
  return fitted;
}

std::string way_out(const Port& port, const Shape& shape) {
  if (shape.size() == 4 && fits(port, permuted(shape, {0, 3, 1, 2}), 0)) {
    return "the data looks channels-last (NHWC) and the model is channels-first (NCHW): save it with "
           "transpose(0, 3, 1, 2)";
  }
  if (shape.size() == 4 && fits(port, permuted(shape, {0, 2, 3, 1}), 0)) {
    return "the data looks channels-first (NCHW) and the model is channels-last (NHWC): save it with "
           "transpose(0, 2, 3, 1)";
  }
  Shape batched = shape;
  batched.insert(batched.begin(), 1);
  if (fits(port, batched, 0)) return "it looks like one sample: add a first axis of length 1";
  if (fits(port, shape, 0)) return fmt::format("the file fixes the first axis: give {} at a time", port.shape->at(0));
  if (const auto fitted = reshaped_to_fit(port, shape)) return "reshape it to " + to_string(*fitted);
  return "give data of that shape";
}

bool is_input(const importer::ModelFile& file, std::string_view name) {
  return std::ranges::find(file.inputs(), name, &Port::name) != file.inputs().end();
}

// Data that was tokenized for another model may have these, which this one does not take.
bool is_token_helper(std::string_view name) { return name == "attention_mask" || name == "token_type_ids"; }

bool is_among(const Columns& columns, const Column& column) { return std::ranges::count(columns, &column) > 0; }

// In a .npz file, what cannot be read is some note about the data, and so are strings that are not one for each row of
// an array. In a table every column counts.
Columns other_columns(const importer::ModelFile& file, const data::Table& table, const Columns& targets) {
  Columns others;
  for (const Column& column : table.columns) {
    const auto has_its_rows = [&](const Column& other) {
      return other.as<data::Dense>() != nullptr && other.rows() == column.rows();
    };
    const bool is_list_of_names =
        column.as<data::Text>() != nullptr && std::ranges::none_of(table.columns, has_its_rows) &&
        std::ranges::any_of(table.columns, [](const Column& other) { return other.as<data::Dense>() != nullptr; });
    const bool is_note = !column.is_in_table && table.columns.size() > 1 &&
                         (column.as<data::Unreadable>() != nullptr || is_list_of_names);
    if (!is_note && !is_among(targets, column) && !is_token_helper(column.name) && !is_input(file, column.name))
      others.push_back(&column);
  }
  return others;
}

bool is_list(const Column* column) {
  const auto* numbers = column->as<data::Dense>();
  return numbers != nullptr ? numbers->type.rank() > 1 : column->as<data::Ragged>() != nullptr;
}

bool has_no_header(const Columns& columns) {
  return columns.size() > 1 && columns[0]->name.size() == 1 && columns[0]->place.ends_with(columns[0]->name);
}

// A tuned model takes the columns that it was trained on, by name. Those of a table with no header go by their order.
Columns recorded_columns(const std::vector<std::string>& names, const Columns& given, const data::Table& table) {
  const bool had_no_header =
      std::ranges::all_of(names, [](const std::string& name) { return data::parse_number(name).has_value(); });
  Columns chosen;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(given, name, &Column::name);
    if (found != given.end()) chosen.push_back(*found);
  }
  if (given.size() == names.size() && (has_no_header(given) || (had_no_header && chosen.size() < names.size())))
    return given;
  if (chosen.size() == names.size()) return chosen;
  const auto missing = std::ranges::find_if(
      names, [&](const std::string& name) { return std::ranges::count(given, name, &Column::name) == 0; });
  reject("{}: the model was trained on the columns {}, and this lacks '{}'; add or rename it", table.source, names,
         *missing);
}

constexpr const char* kAdviceOnEncoding =
    "; or first train the model on a whole table like this, which records how to encode categories and fill gaps";

// What training would have learnt of a column's categories and gaps cannot be guessed from other data.
void require_plain_numbers(const Columns& columns) {
  for (const Column* column : columns) {
    try {
      column->dense();
    } catch (const InputError& error) {
      if (!column->values) throw;
      reject("{}{}", error.what(), kAdviceOnEncoding);
    }
  }
}

std::string categories_text(const Columns& columns, const std::vector<Feature>& features) {
  constexpr size_t kMostListed = 8;
  std::vector<std::string> parts;
  for (size_t i = 0; i < features.size() && parts.size() <= kMostListed; ++i) {
    if (features[i].categories.empty()) continue;
    const int64_t width = width_of({&features[i], 1});
    parts.push_back(parts.size() == kMostListed
                        ? "and more"
                        : fmt::format("'{}' ({}) as {}", columns[i]->name, features[i].categories.size(),
                                      features[i].encoding == Feature::Encoding::Ordinal
                                          ? "a code"
                                          : fmt::format("{} flag{}", width, width == 1 ? "" : "s")));
  }
  return parts.empty() ? "" : fmt::format(", with the categories of {}", fmt::join(parts, ", "));
}

// A table's columns, in the file's order, are the features of a lone input.
Column features_for(const Port& port, Columns columns, const data::Table& table, InputRecipe& recipe,
                    const Notes& notes) {
  if (std::ranges::count_if(columns, is_list) == 1) return **std::ranges::find_if(columns, is_list);
  if (recipe.columns.contains(port.name)) columns = recorded_columns(recipe.columns[port.name], columns, table);
  const auto has_width = [&](int64_t width) { return fits(port, {1, width}, 0) || reshaped_to_fit(port, {1, width}); };
  Encodings encodings;
  if (recipe.features.contains(port.name)) {
    encodings.chosen = recipe.features[port.name];
  } else if (recipe.learns_features) {
    encodings = choose_encodings(columns, table.options, has_width);
  } else if (has_width(std::ssize(columns))) {
    require_plain_numbers(columns);
  } else if (std::ranges::any_of(columns, [](const Column* column) { return column->as<data::Text>() != nullptr; })) {
    encodings.advice = kAdviceOnEncoding;
  }
  const std::vector<Feature>& features = encodings.chosen;
  const std::string listed =
      fmt::format("{} columns from '{}' to '{}'", columns.size(), columns.front()->name, columns.back()->name);
  if (features.empty() ? recipe.learns_features || !has_width(std::ssize(columns)) : !has_width(width_of(features))) {
    reject(
        "{}: the {} do not fit the model's input '{}', which expects {}; name the target, and remove any other "
        "column that is not a feature with --ignore-column{}",
        table.source, listed, port.name, declared_type(port), encodings.advice);
  }
  note(notes, fmt::format("{}: the {} are the input '{}'{}", table.source, listed, port.name,
                          categories_text(columns, features)));
  if (!recipe.columns.contains(port.name)) {
    for (const Column* column : columns) recipe.columns[port.name].push_back(column->name);
  }
  if (!features.empty()) recipe.features[port.name] = features;
  const DType dtype = is_float(port.dtype) ? port.dtype : DType::Float64;
  return {"features", table.source,
          features.empty() ? data::side_by_side(columns, dtype) : encode(columns, features, dtype, notes),
          columns[0]->line, columns[0]->is_in_table};
}

// A model of one measurement, or of one column of categories.
bool is_lone_feature(const Port& port, const Column& column, const InputRecipe& recipe) {
  if (recipe.features.contains(port.name)) return true;
  return recipe.learns_features && column.values && is_float(port.dtype) && port.shape && port.shape->size() == 2 &&
         (*port.shape)[1] > 0 && ((*port.shape)[1] == 1 || column.as<data::Text>() != nullptr);
}

Columns columns_named(const data::Table& table, const std::vector<std::string>& names) {
  Columns columns;
  for (const std::string& name : names) {
    if (table.find(name) == nullptr) return {};
    columns.push_back(table.find(name));
  }
  return columns;
}

Columns targets_asked_for(const data::Table& table, const std::string& names) {
  if (const Column* whole = table.find(names)) return {whole};
  Columns columns;
  for (const auto part : std::views::split(names, ',')) {
    const std::string name(data::trimmed({part.begin(), part.end()}));
    if (table.find(name) == nullptr)
      reject("{}: the target '{}' is not among its arrays: {}", table.source, name, table.contents());
    columns.push_back(table.find(name));
  }
  return columns;
}

const Column* usual_target(const importer::ModelFile& file, const data::Table& table, const InputRecipe& recipe) {
  const auto is_feature = [&](const std::string& name) {
    return is_input(file, name) || std::ranges::any_of(recipe.columns, [&](const auto& input) {
             return std::ranges::count(input.second, name) > 0;
           });
  };
  for (const std::string_view usual : {"label", "labels", "target", "y"}) {
    const Column* column = table.find_any({usual});
    if (column == nullptr || is_feature(column->name)) continue;
    const Column* x = table.find_any({"x"});
    if (usual == "y" && column->is_in_table && x != nullptr && !is_list(x) && table.columns.size() > 2) {
      const Shape all_as_features{1, std::ssize(table.columns)};
      if (file.inputs().size() == 1 && file.inputs()[0].shape && fits(file.inputs()[0], all_as_features, 0))
        return nullptr;
      reject("{}: beside '{}', its column '{}' may be a coordinate; name the target with --target", table.source,
             x->name, column->name);
    }
    return column;
  }
  return nullptr;
}

}  // namespace

Targets find_targets(const importer::ModelFile& file, const data::Table& table, const std::string& names,
                     const std::vector<std::string>& recorded, const InputRecipe& recipe, bool reads_text) {
  if (!names.empty()) return {targets_asked_for(table, names)};
  if (reads_text && table.plain_text && table.options.text_columns.empty() && table.columns.size() == 1) return {};
  if (Columns columns = columns_named(table, recorded); !columns.empty()) return {columns};
  Columns named_as_outputs;
  for (const Port& port : file.outputs()) {
    if (is_float(port.dtype) && table.find(port.name) != nullptr && !is_input(file, port.name))
      named_as_outputs.push_back(table.find(port.name));
  }
  if (named_as_outputs.size() > 1) return {named_as_outputs};
  if (const Column* usual = usual_target(file, table, recipe)) return {{usual}};
  if (!named_as_outputs.empty()) return {named_as_outputs};
  if (reads_text && table.plain_text && table.options.text_columns.empty()) return {};

  Columns others = other_columns(file, table, {});
  for (const auto& [input, features] : recipe.columns)
    std::erase_if(others, [&](const Column* column) { return std::ranges::count(features, column->name) > 0; });
  if (reads_text) {
    for (const Column* text :
         find_text_columns(table, {}, recipe.text ? recipe.text->columns : std::vector<std::string>()))
      std::erase(others, text);
  }
  const auto is_supplied = [&](const Port& port) {
    return table.find(port.name) != nullptr ||
           !columns_named(
                table, recipe.columns.contains(port.name) ? recipe.columns.at(port.name) : std::vector<std::string>())
                .empty() ||
           (role_of(port, file) != TokenRole::None && (reads_text || role_of(port, file) != TokenRole::Ids));
  };
  if (others.size() != 1 || !std::ranges::all_of(file.inputs(), is_supplied)) return {};
  return {others, false};
}

Column column_for(const Port& port, const importer::ModelFile& file, const data::Table& table, const Columns& targets,
                  InputRecipe& recipe, const Notes& notes) {
  const Column* named = table.find(port.name);
  // In a table of x, y and z, the x is one feature, and not the whole of an input that has the same name.
  const bool is_one_feature = named != nullptr && named->is_in_table && !is_list(named) && file.inputs().size() == 1 &&
                              !fits(port, {1}, 0) && !fits(port, {1, 1}, 0);
  if (named != nullptr && !is_one_feature)
    return file.inputs().size() == 1 && named->values && is_lone_feature(port, *named, recipe) && fits(port, {1, 1}, 0)
               ? features_for(port, {named}, table, recipe, notes)
               : *named;
  if (file.inputs().size() == 1) {
    Columns features;
    for (const Column& column : table.columns) {
      if (is_among(targets, column)) continue;
      if (port.shape && port.shape->size() == 4 &&
          (column.as<data::Images>() != nullptr || data::images_named_in(column, table.source)))
        return column;
      if (column.is_in_table) features.push_back(&column);
    }
    if (features.size() > 1 || (features.size() == 1 && is_lone_feature(port, *features[0], recipe)))
      return features_for(port, features, table, recipe, notes);
    if (named != nullptr) return *named;
    const Columns others = other_columns(file, table, targets);
    if (others.size() == 1) return *others[0];
    if (table.columns.size() == 1) return table.columns[0];
    if (recipe.columns.contains(port.name) && others.size() > 1)
      return features_for(port, others, table, recipe, notes);
  }
  reject("{}: no array is named '{}', which the model takes as {}; the data holds {}; name an array after each input{}",
         table.source, port.name, declared_type(port), table.contents(),
         targets.empty() && table.columns.size() == 2 ? ", or the target with --target" : "");
}

DenseFeed feed_for(const Port& port, const Column& column, int64_t free_axis) {
  const data::Dense numbers = column.dense();
  const Shape& shape = numbers.type.shape;
  if (fits(port, shape, free_axis)) return DenseFeed::checked(column, numbers, {port.dtype, shape});
  // Grey pictures have one order of pixels, wherever the model puts its one channel or if it flattens them.
  // A text file has no other way to give a shape than a flat row.
  if ((numbers.holds_pixels && shape.size() == 3) || (column.is_in_table && shape.size() <= 2)) {
    if (const auto fitted = reshaped_to_fit(port, shape))
      return DenseFeed::checked(column, numbers, {port.dtype, *fitted});
  }
  reject("{}: it is {}, but the model's input '{}' expects {}; {}", column.place, to_string(numbers.type), port.name,
         declared_type(port), way_out(port, shape));
}

}  // namespace burnish::feed
