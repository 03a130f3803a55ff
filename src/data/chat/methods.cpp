#include <algorithm>
#include <array>

#include "data/chat/builtins.h"
#include "data/chat/strings.h"

namespace burnish::data::jinja {
namespace {

bool is_given(const Value& value) { return !value.is_undefined() && !value.is_none(); }
std::optional<std::string> text_if_given(const Value& value) {
  return is_given(value) ? std::optional(value.text()) : std::nullopt;
}
int64_t limit_in(const Value& value) { return is_given(value) ? value.integer() : -1; }

Value dict_method(const Dict& dict, const std::string& name, const Arguments& arguments) {
  if (name == "get") {
    const Value* found = dict.find(arguments.bind(name, {"key", "default"})[0]);
    return found != nullptr ? *found : arguments.positional.size() > 1 ? arguments.positional[1] : Value::none();
  }
  arguments.bind(name, {});
  if (name == "copy") return Value::dict(dict.entries);
  std::vector<Value> elements;
  for (const auto& [key, value] : dict.entries) {
    elements.push_back(name == "keys"     ? key
                       : name == "values" ? value
                                          : Value::list({key, value}, SequenceKind::Tuple));
  }
  return Value::list(std::move(elements), SequenceKind::View);
}

Value text_method(const Value& object, const std::string& name, const Arguments& arguments, Budget& budget) {
  const std::string& text = object.text();
  if (name.ends_with("strip")) {
    const Ends ends = name == "strip" ? Ends::Both : name == "lstrip" ? Ends::Left : Ends::Right;
    return {std::string(stripped(text, ends, text_if_given(arguments.bind(name, {"chars"})[0]))), object.is_markup()};
  }
  if (object.is_markup() && (name == "replace" || name == "join" || name.starts_with("split"))) {
    unsupported(fmt::format("the method '{}' on text that is marked safe", name));
  }
  if (name.ends_with("swith")) {
    const Value given = arguments.bind(name, {"prefix"})[0];
    budget.spend(given.weight());
    return std::ranges::any_of(
        given.is_sequence() ? given.sequence().elements : std::vector{given}, [&](const Value& end) {
          return name == "startswith" ? text.starts_with(end.text()) : text.ends_with(end.text());
        });
  }
  if (name == "split") {
    const std::vector<Value> given = arguments.bind(name, {"sep", "maxsplit"});
    return Value::list(split(text, text_if_given(given[0]), limit_in(given[1]), budget));
  }
  if (name == "replace") {
    const std::vector<Value> given = arguments.bind(name, {"old", "new", "count"});
    return replaced(text, given[0].text(), given[1].text(), limit_in(given[2]), budget);
  }
  if (name == "join") return joined(elements_of(arguments.bind(name, {"iterable"})[0], budget), text, budget);
  if (name == "count") return std::ssize(split(text, arguments.bind(name, {"sub"})[0].text(), -1, budget)) - 1;
  if (name == "find") {
    const size_t found = find_text(text, arguments.bind(name, {"sub"})[0].text());
    return found == std::string::npos ? -1 : character_count(std::string_view(text).substr(0, found));
  }
  arguments.bind(name, {});
  if (name == "splitlines") return Value::list(split_lines(text, budget));
  using enum LetterCase;
  return {in_case(text, name == "lower"   ? Lower
                        : name == "upper" ? Upper
                        : name == "title" ? PythonTitle
                                          : Capitalized),
          object.is_markup()};
}

std::string indented(const std::string& text, const std::vector<Value>& given, Budget& budget) {
  const std::string indent =
      given[0].is_text() ? given[0].text()
                         : apply_operator("*", " ", is_given(given[0]) ? given[0] : Value(int64_t{4}), budget).text();
  std::string result;
  bool is_first = true;
  for (const Value& line : split_lines(text + "\n", budget)) {
    budget.spend(static_cast<double>(indent.size()));
    if (!is_first) result += '\n';
    if (is_first ? given[1].is_true() : line.is_true() || given[2].is_true()) result += indent;
    result += line.text();
    is_first = false;
  }
  return result;
}

// Transformers' own filter, which unlike Jinja's escapes no HTML and keeps the order of keys.
JsonStyle json_style(const Arguments& arguments, Budget& budget) {
  const std::vector<Value> given = arguments.bind("tojson", {"ensure_ascii", "indent", "separators", "sort_keys"});
  JsonStyle style{.ensures_ascii = given[0].is_true(), .sorts_keys = given[3].is_true()};
  if (is_given(given[1])) {
    style.indent = (given[1].is_text() ? given[1] : apply_operator("*", " ", given[1], budget)).text();
    style.item_separator = ",";
  }
  if (is_given(given[2])) {
    style.item_separator = item_of(given[2], int64_t{0}, budget).text();
    style.key_separator = item_of(given[2], int64_t{1}, budget).text();
  }
  return style;
}

}  // namespace

std::vector<Value> Arguments::bind(std::string_view function,
                                   std::initializer_list<std::string_view> parameters) const {
  if (positional.size() > parameters.size())
    unsupported(fmt::format("'{}' with {} arguments", function, positional.size()));
  std::vector<Value> values = positional;
  values.resize(parameters.size());
  for (const auto& [name, value] : named) {
    const auto* parameter = std::ranges::find(parameters, name);
    if (parameter == parameters.end()) unsupported(fmt::format("the argument '{}' of '{}'", name, function));
    values[parameter - parameters.begin()] = value;
  }
  return values;
}

bool has_method(const Value& object, std::string_view name) {
  constexpr auto kOfDicts = std::to_array<std::string_view>({"items", "keys", "values", "get", "copy"});
  constexpr auto kOfTexts =
      std::to_array<std::string_view>({"strip", "lstrip", "rstrip", "startswith", "endswith", "split", "splitlines",
                                       "replace", "join", "count", "find", "lower", "upper", "title", "capitalize"});
  return (object.is_dict() && std::ranges::count(kOfDicts, name) > 0) ||
         (object.is_text() && std::ranges::count(kOfTexts, name) > 0);
}

Value call_method(const Value& object, const std::string& name, const Arguments& arguments, Budget& budget) {
  budget.spend(object.size());
  return object.is_dict() ? dict_method(object.dict(), name, arguments) : text_method(object, name, arguments, budget);
}

std::optional<Value> apply_text_filter(const std::string& name, const Value& subject, const Arguments& arguments,
                                       Budget& budget) {
  const auto as_text = [&] {
    budget.spend(subject.weight());
    return Value(to_text(subject), subject.is_markup());
  };
  if (name == "tojson") return to_json(subject, json_style(arguments, budget), budget);
  if (name == "trim") return text_method(as_text(), "strip", arguments, budget);
  if (name == "replace") return text_method(as_text().text(), name, arguments, budget);
  if (name == "lower" || name == "upper" || name == "capitalize")
    return text_method(as_text(), name, arguments, budget);
  if (name == "indent") {
    budget.spend(subject.size());
    return Value(indented(subject.text(), arguments.bind(name, {"width", "first", "blank"}), budget),
                 subject.is_markup());
  }
  if (name != "string" && name != "safe" && name != "title" && name != "escape" && name != "e") return std::nullopt;
  arguments.bind(name, {});
  if (name == "title") return in_case(as_text().text(), LetterCase::JinjaTitle);
  return name == "string" ? as_text() : name == "safe" ? Value(as_text().text(), true) : escaped(as_text());
}

}  // namespace burnish::data::jinja
