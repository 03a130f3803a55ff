#include "data/formats/arrow_column.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/errors.h"
#include "data/audio/sound.h"
#include "data/bytes.h"
#include "data/image/picture.h"
#include "data/text.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

const ArrowSchema& without_dictionary(const ArrowSchema& schema) {
  const ArrowSchema* values = &schema;
  while (values->dictionary != nullptr) values = values->dictionary;
  return *values;
}

// False if its lists differ in length at some depth.
bool flatten_list(const ArrowCell& cell, size_t depth, Shape& shape, std::vector<double>& numbers, bool& are_whole) {
  if (cell.kind() != ArrowKind::List) {
    are_whole = are_whole && cell.kind() == ArrowKind::Integer;
    numbers.push_back(cell.number());
    return !cell.is_null();
  }
  if (depth == shape.size()) shape.push_back(cell.size());
  bool is_even = !cell.is_null() && shape[depth] == cell.size();
  for (int64_t i = 0; is_even && i < cell.size(); ++i)
    is_even = flatten_list(cell[i], depth + 1, shape, numbers, are_whole);
  return is_even;
}

void add_place(Cells& cells, Spool& bulk, const void* bytes, size_t size) {
  cells.add_number(static_cast<double>(bulk.size()));
  cells.add_number(static_cast<double>(size));
  if (size > 0) bulk.write(bytes, size);
}

std::string bulk_of_row(const Dense& places, const Array& bulk, int64_t row) {
  std::array<int64_t, 2> place{};
  places.read(row, 1, reinterpret_cast<std::byte*>(place.data()));
  return place[1] == 0 ? "" : text_at(bulk, place[0], place[1]);
}

std::vector<double> numbers_of_row(const Dense& places, const Array& bulk, int64_t row) {
  const std::string bytes = bulk_of_row(places, bulk, row);
  std::vector<double> numbers(bytes.size() / sizeof(double));
  std::ranges::copy(bytes, reinterpret_cast<char*>(numbers.data()));
  return numbers;
}

}  // namespace

ArrowColumn::ArrowColumn(const ArrowSchema& schema, std::vector<std::string> class_names)
    : form_(form_of(without_dictionary(schema), !class_names.empty())), class_names_(std::move(class_names)) {}

ArrowColumn::Form ArrowColumn::form_of(const ArrowSchema& schema, bool has_class_names) {
  using enum ArrowKind;
  const ArrowKind kind = kind_of(schema);
  const auto holds_bytes = [](const ArrowSchema* field) {
    return std::string_view(field->name) == "bytes" && (kind_of(*field) == Bytes || kind_of(*field) == Null);
  };
  if (kind == Bytes ||
      (kind == Struct && std::any_of(schema.children, schema.children + schema.n_children, holds_bytes)))
    return Form::Files;
  if (kind != List) return kind == Struct || kind == Other ? Form::Unknown : Form::Values;
  const ArrowSchema& item = without_dictionary(*schema.children[0]);
  if (kind_of(item) == List) return form_of(item, false) == Form::Numbers ? Form::Numbers : Form::Unknown;
  if (kind_of(item) == Text || kind_of(item) == Null || (kind_of(item) == Integer && has_class_names))
    return Form::Words;
  if (kind_of(item) == Struct) return Form::Records;
  return kind_of(item) == Integer || kind_of(item) == Real ? Form::Numbers : Form::Unknown;
}

Shape ArrowColumn::row() const { return form_ == Form::Numbers || form_ == Form::Files ? Shape{2} : Shape(); }

std::string ArrowColumn::add(const ArrowCell& cell, int64_t row, Cells& cells, Spool& bulk) {
  if (form_ == Form::Unknown) {
    cells.add_fault("holds a date or a nested value; convert the column, or leave it out with --ignore-column", row);
  } else if (form_ == Form::Values) {
    std::string text = cell.text();
    if (valid_utf8_length(text) < text.size()) cells.add_fault("is not UTF-8; correct it", row);
    const auto number = parse_number(trimmed(text));
    number ? cells.add_number(*number) : cells.add_word(trimmed(text), row);
    return text;
  } else if (cell.is_null()) {
    cells.add_fault("is null; fill it in or remove the row", row);
  } else if (form_ == Form::Numbers) {
    add_numbers(cell, row, cells, bulk);
  } else {
    return form_ == Form::Files ? add_file(cell, row, cells, bulk) : add_words(cell, row, cells);
  }
  return {};
}

// As a JSON list of texts.
std::string ArrowColumn::add_words(const ArrowCell& list, int64_t row, Cells& cells) const {
  nlohmann::json items = nlohmann::json::array();
  for (int64_t i = 0; i < list.size(); ++i) {
    const ArrowCell item = list[i];
    const bool is_class = item.kind() == ArrowKind::Integer;
    if (item.is_null() ||
        (is_class && !(item.number() >= 0 && item.number() < static_cast<double>(class_names_.size())))) {
      cells.add_fault("has a list with a null, or with a number that is no class's; correct it", row);
      return {};
    }
    items.push_back(form_ == Form::Records ? item.json()
                    : is_class             ? class_names_[static_cast<size_t>(item.number())]
                                           : item.text());
  }
  cells.add_number(0);
  return items.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void ArrowColumn::add_numbers(const ArrowCell& list, int64_t row, Cells& cells, Spool& bulk) {
  Shape shape;
  std::vector<double> numbers;
  const bool is_even = flatten_list(list, 0, shape, numbers, are_whole_);
  if (!shape_) shape_ = shape;
  is_ragged_ = is_ragged_ || shape != *shape_ || numbers.empty();
  if (!is_even || (is_ragged_ && std::max(shape.size(), shape_->size()) > 1))
    return cells.add_fault("has a null in its list, or lists within it of other lengths; pad them to one shape", row);
  add_place(cells, bulk, numbers.data(), numbers.size() * sizeof(double));
}

// Hugging Face's pictures and recordings are structs of bytes and a path, and either may be null.
std::string ArrowColumn::add_file(const ArrowCell& cell, int64_t row, Cells& cells, Spool& bulk) {
  constexpr size_t kSignatureBytes = 32;
  std::string_view bytes = cell.kind() == ArrowKind::Bytes ? cell.bytes() : "";
  std::string path;
  for (int64_t i = 0; cell.kind() == ArrowKind::Struct && i < cell.size(); ++i) {
    if (cell.name_of(i) == "bytes" && cell[i].kind() == ArrowKind::Bytes) bytes = cell[i].bytes();
    if (cell.name_of(i) == "path" && cell[i].kind() == ArrowKind::Text) path = cell[i].text();
  }
  if (row == 0) signature_ = bytes.substr(0, kSignatureBytes);
  files_without_bytes_ += bytes.empty() ? 1 : 0;
  files_without_path_ += path.empty() ? 1 : 0;
  if (bytes.empty() ? path.empty() || !signature_.empty() : signature_.empty())
    cells.add_fault("holds no file, or holds it in another way than the first row; embed every file's bytes", row);
  add_place(cells, bulk, bytes.data(), bytes.size());
  return path;
}

void ArrowColumn::finish(Column& column, const Array& bulk) const {
  if (column.as<Dense>() != nullptr || form_ != Form::Values) column.class_names = class_names_;
  if (form_ == Form::Values) return;
  column.values.reset();
  if (column.as<Dense>() == nullptr) return;
  const Dense places = *column.as<Dense>();
  if (form_ == Form::Numbers) return finish_numbers(column, places, bulk);
  if (form_ == Form::Files) return finish_files(column, places, bulk);
  column.kind = Ragged{places.rows(), form_ == Form::Words ? Ragged::Item::Word : Ragged::Item::Record,
                       [list = places.cells.text](int64_t row) {
                         return nlohmann::json::parse(list(row)).get<std::vector<std::string>>();
                       }};
}

void ArrowColumn::finish_numbers(Column& column, const Dense& places, const Array& bulk) const {
  if (is_ragged_) {
    column.kind = Ragged{places.rows(), Ragged::Item::Number, [places, bulk](int64_t row) {
                           std::vector<std::string> items;
                           for (const double number : numbers_of_row(places, bulk, row))
                             items.push_back(fmt::to_string(number));
                           return items;
                         }};
    return;
  }
  Dense numbers{{are_whole_ ? DType::Int64 : DType::Float64, *shape_}};
  numbers.type.shape.insert(numbers.type.shape.begin(), places.rows());
  numbers.decode = [places, bulk, row = Type{numbers.type.dtype, *shape_}](int64_t first, int64_t count,
                                                                           std::byte* bytes) {
    for (int64_t i = 0; i < count; ++i) {
      const std::vector<double> values = numbers_of_row(places, bulk, first + i);
      Array::borrow(row, bytes + i * row.bytes()).assign(Array::borrow({DType::Float64, row.shape}, values.data()));
    }
  };
  column.kind = std::move(numbers);
}

void ArrowColumn::finish_files(Column& column, const Dense& places, const Array& bulk) const {
  const RowText path = files_without_path_ == 0 ? places.cells.text : nullptr;
  const auto name_of = [place = column.place](int64_t row) {
    return fmt::format("{}, row {} (rows count from 0)", place, row);
  };
  if (files_without_bytes_ > 0) {
    column.kind = Text{places.rows(), path, "it holds paths, where numbers are needed"};
  } else if (is_picture(signature_)) {
    column.kind = Images{
        places.rows(), [=](int64_t row) { return decode_picture(bulk_of_row(places, bulk, row), name_of(row)); }, path};
  } else if (is_sound(signature_)) {
    const auto source = [=](int64_t row) {
      return SoundSource{name_of(row), std::make_shared<const std::string>(bulk_of_row(places, bulk, row))};
    };
    column.kind = Audio{places.rows(), source, path};
  } else {
    column.kind =
        Unreadable{"its bytes are no pictures or recordings of a known format; leave it out with --ignore-column"};
  }
}

}  // namespace burnish::data
