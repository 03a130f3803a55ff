// The filters on lists, dicts and numbers, and the tests.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "data/chat/builtins.h"
#include "data/chat/strings.h"

namespace burnish::data::jinja {
namespace {

Value generator(std::vector<Value> elements) { return Value::list(std::move(elements), SequenceKind::Generator); }

// `path` is such as "function.name". With none, it is the value itself.
Value at_path(Value value, const Value& path, Budget& budget) {
  if (path.is_undefined() || path.is_none()) return value;
  if (!path.is_text()) return item_of(value, path, budget);
  for (const Value& part : split(path.text(), ".", -1, budget)) {
    int64_t index = 0;
    const char* end = part.text().data() + part.text().size();
    const bool is_index = part.is_true() && std::from_chars(part.text().data(), end, index).ptr == end;
    value = item_of(value, is_index ? Value(index) : part, budget);
  }
  return value;
}

Arguments after(const Arguments& arguments, size_t count) {
  if (arguments.positional.size() < count) fault("a filter lacks an argument");
  return {{arguments.positional.begin() + static_cast<int64_t>(count), arguments.positional.end()}, arguments.named};
}

// For select, reject, selectattr and rejectattr.
Value selected(const std::string& name, const Value& subject, const Arguments& arguments, Budget& budget) {
  const size_t paths = name.ends_with("attr") ? 1 : 0;
  const bool has_test = !after(arguments, paths).positional.empty();
  const Arguments rest = after(arguments, paths + (has_test ? 1 : 0));
  std::vector<Value> kept;
  for (const Value& element : elements_of(subject.is_true() ? subject : Value(), budget)) {
    const Value value = paths > 0 ? at_path(element, arguments.positional[0], budget) : element;
    const bool passes =
        has_test ? apply_test(arguments.positional[paths].text(), value, rest, budget) : value.is_true();
    if (passes == name.starts_with("select")) kept.push_back(element);
  }
  return generator(std::move(kept));
}

Value mapped(const Value& subject, const Arguments& arguments, Budget& budget) {
  std::vector<Value> elements = elements_of(subject.is_true() ? subject : Value(), budget);
  for (Value& element : elements) {
    if (arguments.positional.empty()) {
      const std::vector<Value> given = arguments.bind("map", {"attribute", "default"});
      element = at_path(element, given[0], budget);
      if (element.is_undefined() && !given[1].is_none()) element = given[1];
    } else {
      if (arguments.positional[0].text() == "map") unsupported("a map of maps");
      budget.spend(Budget::kStep * static_cast<double>(arguments.positional.size() + arguments.named.size()));
      element = apply_filter(arguments.positional[0].text(), element, after(arguments, 1), budget);
      budget.spend(element.size());
    }
  }
  return generator(std::move(elements));
}

// Each element with what it is compared by. Texts are compared without regard to case, unless told.
Entries with_keys(const Value& subject, const Value& heeds_case, const Value& path, Budget& budget) {
  Entries keyed;
  for (const Value& element : elements_of(subject, budget)) {
    const Value key = at_path(element, path, budget);
    budget.spend(key.size());
    keyed.emplace_back(key.is_text() && !heeds_case.is_true() ? in_case(key.text(), LetterCase::Lower) : key, element);
  }
  return keyed;
}

std::vector<Value> in_order(Entries keyed, bool reverses, Budget& budget) {
  std::ranges::stable_sort(
      keyed, [&](const auto& a, const auto& b) { return compare(reverses ? ">" : "<", a.first, b.first, budget); });
  std::vector<Value> elements;
  for (auto& entry : keyed) elements.push_back(std::move(entry.second));
  return elements;
}

std::optional<Value> apply_ordering_filter(const std::string& name, const Value& subject, const Arguments& arguments,
                                           Budget& budget) {
  if (name == "sort") {
    const std::vector<Value> given = arguments.bind(name, {"reverse", "case_sensitive", "attribute"});
    return Value::list(in_order(with_keys(subject, given[1], given[2], budget), given[0].is_true(), budget));
  }
  if (name == "dictsort") {
    const std::vector<Value> given = arguments.bind(name, {"case_sensitive", "by", "reverse"});
    subject.dict();
    const Value items = call_method(subject, "items", {}, budget);
    return Value::list(
        in_order(with_keys(items, given[0], int64_t{given[1] == "value"}, budget), given[2].is_true(), budget));
  }
  if (name != "min" && name != "max" && name != "unique") return std::nullopt;
  const std::vector<Value> given = arguments.bind(name, {"case_sensitive", "attribute"});
  const Entries keyed = with_keys(subject, given[0], given[1], budget);
  if (name != "unique") return keyed.empty() ? Value() : in_order(keyed, name == "max", budget)[0];
  std::vector<Value> keys, elements;
  for (const auto& entry : keyed) {
    if (std::ranges::any_of(keys, [&](const Value& key) { return compare("==", key, entry.first, budget); })) continue;
    keys.push_back(entry.first);
    elements.push_back(entry.second);
  }
  return generator(std::move(elements));
}

// For int and float, which give `otherwise` for what is no number.
Value as_number(bool is_whole, const Value& subject, const Value& otherwise) {
  if (subject.is_undefined()) fault("it makes a number of an undefined value");
  if (is_whole && subject.is_integer()) return subject.integer();
  double number = subject.is_number() ? subject.number() : NAN;
  if (subject.is_text()) {
    std::string_view text = stripped(subject.text(), Ends::Both);
    if (text.starts_with('+')) text.remove_prefix(1);
    if (std::from_chars(text.data(), text.data() + text.size(), number).ptr != text.data() + text.size()) number = NAN;
  }
  if (std::isnan(number)) return !otherwise.is_undefined() ? otherwise : is_whole ? Value(int64_t{0}) : Value(0.0);
  if (is_whole && std::abs(number) > 0x1p53) unsupported("a number that is too large");
  return is_whole ? Value(static_cast<int64_t>(number)) : Value(number);
}

Value length_of(const Value& value, Budget& budget) {
  if (value.is_dict()) return std::ssize(value.dict().entries);
  if (value.is_undefined()) return int64_t{0};
  if (value.is_text()) {
    budget.spend(value.size());
    return character_count(value.text());
  }
  if (value.sequence().kind == SequenceKind::Generator) fault("it asks for the length of an iterator");
  return std::ssize(value.sequence().elements);
}

// Those that take no arguments.
Value apply_plain_filter(const std::string& name, const Value& subject, Budget& budget) {
  if (name == "length" || name == "count") return length_of(subject, budget);
  if (name == "abs") return subject.number() < 0 ? apply_operator("-", int64_t{0}, subject, budget) : subject;
  if (name == "items") {
    if (subject.is_undefined()) return generator({});
    subject.dict();
    return generator(call_method(subject, name, {}, budget).sequence().elements);
  }
  if (name != "list" && name != "first" && name != "last" && name != "reverse")
    unsupported(fmt::format("the filter '{}'", name));
  std::vector<Value> elements = elements_of(subject, budget);
  if (name == "list") return Value::list(std::move(elements));
  if (name != "reverse") return elements.empty() ? Value() : name == "first" ? elements.front() : elements.back();
  std::ranges::reverse(elements);
  return subject.is_text() ? joined(elements, "", budget) : generator(std::move(elements));
}

std::optional<std::string_view> sign_of_test(std::string_view name) {
  using Row = std::array<std::string_view, 3>;
  for (const Row& row : {Row{"==", "eq", "equalto"}, Row{"!=", "ne"}, Row{"<", "lt", "lessthan"}, Row{"<=", "le"},
                         Row{">", "gt", "greaterthan"}, Row{">=", "ge"}, Row{"in"}}) {
    if (!name.empty() && std::ranges::count(row, name) > 0) return row[0];
  }
  return std::nullopt;
}

}  // namespace

Value apply_filter(const std::string& name, const Value& subject, const Arguments& arguments, Budget& budget) {
  if (auto result = apply_text_filter(name, subject, arguments, budget)) return *result;
  if (auto result = apply_ordering_filter(name, subject, arguments, budget)) return *result;
  if (name == "default" || name == "d") {
    const std::vector<Value> given = arguments.bind(name, {"default_value", "boolean"});
    if (!subject.is_undefined() && (subject.is_true() || !given[1].is_true())) return subject;
    return arguments.positional.empty() && given[0].is_undefined() ? "" : given[0];
  }
  if (name == "join") {
    const std::vector<Value> given = arguments.bind(name, {"d", "attribute"});
    std::vector<Value> elements = elements_of(subject, budget);
    for (Value& element : elements) element = at_path(element, given[1], budget);
    return joined(elements, joined(std::span(given).first(1), "", budget), budget);
  }
  if (name == "map") return mapped(subject, arguments, budget);
  if (name == "select" || name == "reject" || name == "selectattr" || name == "rejectattr")
    return selected(name, subject, arguments, budget);
  if (name == "int" || name == "float") {
    budget.spend(subject.size());
    return as_number(name == "int", subject, arguments.bind(name, {"default"})[0]);
  }
  Value result = apply_plain_filter(name, subject, budget);
  arguments.bind(name, {});
  return result;
}

bool apply_test(const std::string& name, const Value& subject, const Arguments& arguments, Budget& budget) {
  if (const auto sign = sign_of_test(name)) return compare(*sign, subject, arguments.bind(name, {"other"})[0], budget);
  if (name == "divisibleby") return !apply_operator("%", subject, arguments.bind(name, {"num"})[0], budget).is_true();
  if (name == "sameas" && arguments.positional.size() == 1) {
    const Value& other = arguments.positional[0];
    if (other.is_flag() || other.is_none()) return subject.is_flag() == other.is_flag() && subject == other;
  }
  if (name == "defined" || name == "undefined") return subject.is_undefined() == (name == "undefined");
  if (name == "true" || name == "false") return subject.is_flag() && subject.is_true() == (name == "true");
  if (name == "odd" || name == "even") return (subject.integer() % 2 == 0) == (name == "even");
  if (name == "none") return subject.is_none();
  if (name == "boolean") return subject.is_flag();
  if (name == "integer") return subject.is_integer() && !subject.is_flag();
  if (name == "float") return subject.is_number() && !subject.is_integer();
  if (name == "number") return subject.is_number();
  if (name == "string") return subject.is_text();
  if (name == "mapping") return subject.is_dict();
  if (name == "callable") return subject.is_function() || subject.is_undefined();
  if (name != "iterable" && name != "sequence") unsupported(fmt::format("the test '{}'", name));
  if (subject.is_sequence()) return name == "iterable" || subject.sequence().kind <= SequenceKind::Tuple;
  return subject.is_text() || subject.is_dict() || subject.is_undefined();
}

}  // namespace burnish::data::jinja
