#include <algorithm>
#include <array>

#include "data/chat/builtins.h"
#include "data/chat/strings.h"

namespace burnish::data::jinja {
namespace {

Value whole_arithmetic(std::string_view sign, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflows = false;
  if (sign == "+") {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (sign == "-") {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (sign == "*") {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (a == INT64_MIN) {
    overflows = true;
  } else {
    const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    result = sign == "//" ? a / b - (rounded_up ? 1 : 0) : a % b + (rounded_up ? b : 0);
  }
  if (overflows) unsupported("a number that is too large");
  return result;
}

Value arithmetic(std::string_view sign, const Value& a, const Value& b) {
  const double x = a.number(), y = b.number();
  if (y == 0 && (sign == "/" || sign == "//" || sign == "%")) fault("it divides by zero");
  if (sign == "/") return x / y;
  if (sign == "**") unsupported("the operator **");
  if (a.is_integer() && b.is_integer()) return whole_arithmetic(sign, a.integer(), b.integer());
  if (sign == "//" || sign == "%") unsupported(fmt::format("the operator {} on fractions", sign));
  return sign == "+" ? x + y : sign == "-" ? x - y : x * y;
}

Value repeated(const Value& value, int64_t times, Budget& budget) {
  budget.spend(value.size() * static_cast<double>(std::max<int64_t>(times, 0)));
  std::string text;
  std::vector<Value> elements;
  for (int64_t i = 0; i < times; ++i) {
    if (value.is_text())
      text += value.text();
    else
      elements.insert(elements.end(), value.sequence().elements.begin(), value.sequence().elements.end());
  }
  return value.is_text() ? Value(std::move(text), value.is_markup())
                         : Value::list(std::move(elements), value.sequence().kind);
}

bool contains(const Value& container, const Value& part, Budget& budget) {
  if (container.is_text()) {
    budget.spend(container.size() + part.size());
    return find_text(container.text(), part.text()) != std::string_view::npos;
  }
  return std::ranges::any_of(elements_of(container, budget),
                             [&](const Value& element) { return compare("==", element, part, budget); });
}

const Value* entry_of(const Value& object, const Value& key, Budget& budget) {
  if (object.is_undefined()) fault("it asks an undefined value for {:?}", to_text(key));
  if (object.is_namespace() && key.is_text()) {
    const auto found = object.name_space().find(key.text());
    return found == object.name_space().end() ? nullptr : &found->second;
  }
  if (!object.is_dict()) return nullptr;
  budget.spend(static_cast<double>(object.dict().entries.size()) * key.size() / 8);
  return object.dict().find(key);
}

// A text's characters, or a list's own elements with no copy.
Value indexable(const Value& object, Budget& budget) {
  if (object.is_text()) return Value::list(elements_of(object, budget));
  if (object.sequence().kind == SequenceKind::Generator) fault("it takes a part of an iterator");
  return object;
}

}  // namespace

Value escaped(const Value& value) {
  if (value.is_markup()) return value;
  constexpr std::string_view kSigns = "&<>'\"";
  constexpr std::array<std::string_view, 5> kEntities{"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  std::string text;
  for (const char letter : to_text(value)) {
    const size_t sign = kSigns.find(letter);
    text += sign == std::string_view::npos ? std::string_view(&letter, 1) : kEntities[sign];
  }
  return {std::move(text), true};
}

Value apply_operator(std::string_view sign, const Value& a, const Value& b, Budget& budget) {
  if (sign == "~") return joined(std::array{a, b}, "", budget);
  if (a.is_number() && b.is_number()) return arithmetic(sign, a, b);
  if (sign == "+" && a.is_text() && b.is_text()) {
    if (a.is_markup() || b.is_markup()) return {escaped(a).text() + escaped(b).text(), true};
    return a.text() + b.text();
  }
  if (sign == "+" && a.is_sequence() && b.is_sequence() && a.sequence().kind == b.sequence().kind) {
    std::vector<Value> elements = a.sequence().elements;
    elements.insert(elements.end(), b.sequence().elements.begin(), b.sequence().elements.end());
    return Value::list(std::move(elements), a.sequence().kind);
  }
  if (sign == "*" && (a.is_integer() || b.is_integer()))
    return a.is_integer() ? repeated(b, a.integer(), budget) : repeated(a, b.integer(), budget);
  if (sign == "%" && a.is_text()) unsupported("formatting with %");
  fault("it applies {} to {} and {}", sign, a.kind(), b.kind());
}

bool compare(std::string_view sign, const Value& a, const Value& b, Budget& budget) {
  if (sign.ends_with("in")) return contains(b, a, budget) == (sign == "in");
  budget.spend(std::min(a.weight(), b.weight()));
  if (sign == "==" || sign == "!=") return (a == b) == (sign == "==");
  return (sign[0] == '<' ? a < b : b < a) || (sign.ends_with('=') && a == b);
}

Value attribute_of(const Value& object, const std::string& name, Budget& budget) {
  if (has_method(object, name)) return Value(Function{name, object});
  const Value* found = entry_of(object, name, budget);
  return found != nullptr ? *found : Value();
}

Value item_of(const Value& object, const Value& key, Budget& budget) {
  if (key.is_integer() && (object.is_text() || object.is_sequence())) {
    const Value whole = indexable(object, budget);
    const std::vector<Value>& elements = whole.sequence().elements;
    const int64_t index = key.integer() + (key.integer() < 0 ? std::ssize(elements) : 0);
    return index >= 0 && index < std::ssize(elements) ? elements[index] : Value();
  }
  if (const Value* found = entry_of(object, key, budget)) return *found;
  return key.is_text() && has_method(object, key.text()) ? Value(Function{key.text(), object}) : Value();
}

Value slice_of(const Value& object, const Value& start, const Value& stop, const Value& step, Budget& budget) {
  const Value whole = indexable(object, budget);
  const std::vector<Value>& elements = whole.sequence().elements;
  const int64_t size = std::ssize(elements),
                stride = step.is_none() ? 1 : std::clamp(step.integer(), -size - 1, size + 1);
  if (stride == 0) fault("a slice has a step of zero");
  const int64_t least = stride > 0 ? 0 : -1, most = stride > 0 ? size : size - 1;
  const auto bound = [&](const Value& given, int64_t otherwise) {
    return given.is_none() ? otherwise : std::clamp(given.integer() + (given.integer() < 0 ? size : 0), least, most);
  };
  const int64_t end = bound(stop, stride > 0 ? most : least);
  std::vector<Value> taken;
  for (int64_t i = bound(start, stride > 0 ? least : most); stride > 0 ? i < end : i > end; i += stride)
    taken.push_back(elements[i]);
  return object.is_text() ? Value(joined(taken, "", budget), object.is_markup())
                          : Value::list(std::move(taken), whole.sequence().kind);
}

}  // namespace burnish::data::jinja
