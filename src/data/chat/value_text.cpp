// Values as Python prints them, and to and from JSON.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/errors.h"
#include "core/json_limits.h"
#include "data/chat/value.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data::jinja {
namespace {

std::string float_text(double number) {
  const std::string text = fmt::to_string(number);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

void add_quoted(std::string_view text, std::string& result) {
  const char quote = text.find('\'') != std::string_view::npos && text.find('"') == std::string_view::npos ? '"' : '\'';
  result += quote;
  for_each_character(text, [&](char32_t character, Stretch part) {
    const auto code = static_cast<uint32_t>(character);
    if (character == static_cast<char32_t>(quote) || character == '\\') result += '\\';
    if (is_printable(character))
      result += text.substr(part.begin, part.size());
    else if (character == '\n' || character == '\r' || character == '\t')
      result += character == '\n' ? "\\n" : character == '\r' ? "\\r" : "\\t";
    else if (code <= 0xFF)
      result += fmt::format("\\x{:02x}", code);
    else
      result += code <= 0xFFFF ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
  });
  result += quote;
}

void add_repr(const Value& value, std::string& result) {
  std::string_view separator;
  if (value.is_text() && !value.is_markup()) {
    add_quoted(value.text(), result);
  } else if (value.is_sequence() && value.sequence().kind <= SequenceKind::Tuple) {
    const bool is_tuple = value.sequence().kind == SequenceKind::Tuple;
    result += is_tuple ? '(' : '[';
    for (const Value& element : value.sequence().elements) add_repr(element, result += std::exchange(separator, ", "));
    result += !is_tuple ? "]" : value.sequence().elements.size() == 1 ? ",)" : ")";
  } else if (value.is_dict()) {
    result += '{';
    for (const auto& [key, element] : value.dict().entries) {
      add_repr(key, result += std::exchange(separator, ", "));
      add_repr(element, result += ": ");
    }
    result += '}';
  } else if (value.is_number()) {
    result += value.is_flag()      ? (value.is_true() ? "True" : "False")
              : value.is_integer() ? fmt::to_string(value.integer())
                                   : float_text(value.number());
  } else {
    if (!value.is_none() && !value.is_undefined()) unsupported(fmt::format("the printed form of {}", value.kind()));
    result += value.is_none() ? "None" : "Undefined";
  }
}

class JsonWriter {
 public:
  JsonWriter(const JsonStyle& style, Budget& budget) : style_(style), budget_(budget) {}

  void add(const Value& value, int64_t depth) {
    if (value.is_text()) return add_string(value.text());
    if (value.is_dict()) return add_object(value.dict().entries, depth);
    if (value.is_none()) return write("null");
    if (value.is_flag()) return write(value.is_true() ? "true" : "false");
    if (value.is_number() && std::isfinite(value.number())) return write(to_text(value));
    if (!value.is_sequence() || value.sequence().kind > SequenceKind::Tuple)
      fault("it writes {} as JSON", value.kind());
    add_each("[", value.sequence().elements, "]", depth, [&](const Value& element) { add(element, depth + 1); });
  }

  std::string text;

 private:
  void write(std::string_view part) {
    budget_.spend(static_cast<double>(part.size() + 1));
    text += part;
  }

  template <class Elements, class AddOne>
  void add_each(std::string_view open, const Elements& elements, std::string_view close, int64_t depth,
                const AddOne& add_one) {
    const auto start_line = [&](int64_t indents) {
      if (style_.indent) write("\n");
      for (int64_t i = 0; style_.indent && i < indents; ++i) write(*style_.indent);
    };
    write(open);
    for (const auto& element : elements) {
      if (&element != elements.data()) write(style_.item_separator);
      start_line(depth + 1);
      add_one(element);
    }
    if (!elements.empty()) start_line(depth);
    write(close);
  }

  void add_object(Entries entries, int64_t depth) {
    if (style_.sorts_keys)
      std::ranges::stable_sort(entries, [](const auto& a, const auto& b) { return a.first < b.first; });
    add_each("{", entries, "}", depth, [&](const auto& entry) {
      add_string(entry.first.is_text() ? entry.first.text() : to_json(entry.first, style_, budget_));
      write(style_.key_separator);
      add(entry.second, depth + 1);
    });
  }

  void add_string(const std::string& string) { write(nlohmann::json(string).dump(-1, ' ', style_.ensures_ascii)); }

  const JsonStyle& style_;
  Budget& budget_;
};

// The library's own objects sort their keys, or else take quadratic time.
class JsonReader : public nlohmann::json_sax<nlohmann::json> {
 public:
  bool null() override { return add(Value::none()); }
  bool boolean(bool flag) override { return add(flag); }
  bool number_integer(int64_t number) override { return add(number); }
  bool number_unsigned(uint64_t number) override { return number <= INT64_MAX && add(static_cast<int64_t>(number)); }
  bool number_float(double number, const std::string& text) override {
    return text.find_first_of(".eE") != std::string::npos && add(number);
  }
  bool string(std::string& text) override { return add(std::move(text)); }
  bool key(std::string& text) override { return add(std::move(text)); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(size_t /*size*/) override { return start(); }
  bool start_array(size_t /*size*/) override { return start(); }
  bool end_array() override { return add(Value::list(end())); }

  bool end_object() override {
    const std::vector<Value> read = end();
    Entries entries;
    for (size_t i = 0; i < read.size(); i += 2) entries.emplace_back(read[i], read[i + 1]);
    return add(Value::dict(std::move(entries)));
  }

  bool parse_error(size_t position, const std::string& /*token*/, const nlohmann::json::exception& /*error*/) override {
    fault("it is not valid JSON at byte {}", position);
  }

  const Value& result() const { return open_[0][0]; }

 private:
  bool add(Value value) {
    open_.back().push_back(std::move(value));
    return true;
  }
  bool start() {
    open_.emplace_back();
    return true;
  }
  std::vector<Value> end() {
    std::vector<Value> read = std::move(open_.back());
    open_.pop_back();
    return read;
  }

  std::vector<std::vector<Value>> open_ = std::vector<std::vector<Value>>(1);
};

}  // namespace

std::string to_text(const Value& value) {
  if (value.is_text()) return value.text();
  std::string result;
  if (!value.is_undefined()) add_repr(value, result);
  return result;
}

std::string to_json(const Value& value, const JsonStyle& style, Budget& budget) {
  budget.spend(value.weight());
  JsonWriter writer(style, budget);
  writer.add(value, 0);
  return std::move(writer.text);
}

Value from_json(std::string_view json, const std::string& place) {
  try {
    if (const auto excess = json_excess(json)) fault("it {}", *excess);
    JsonReader reader;
    if (!nlohmann::json::sax_parse(json, &reader)) fault("it has a whole number of more than 63 bits");
    return reader.result();
  } catch (const Fault& error) {
    reject("{}: {}; correct it", place, error.what());
  }
}

}  // namespace burnish::data::jinja
