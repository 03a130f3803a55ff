#include "data/chat/value.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "data/tokenizer/unicode.h"

namespace burnish::data::jinja {

void Bulk::add(const Value& value) {
  constexpr int kDeepest = 64;
  constexpr double kHeaviest = 256 << 20;
  weight += value.weight();
  if (value.is_sequence()) depth = std::max(depth, value.sequence().bulk.depth + 1);
  if (value.is_dict()) depth = std::max(depth, value.dict().bulk.depth + 1);
  if (value.is_function() && value.function().self) unsupported("a method as an element");
  if (depth > kDeepest || weight > kHeaviest) fault("a list or a dict is too large, or nests too deeply");
}

Value::Value(Function function) : held_(std::make_shared<const Function>(std::move(function))) {}

Value Value::none() {
  Value value;
  value.held_ = nullptr;
  return value;
}

Value Value::list(std::vector<Value> elements, SequenceKind kind) {
  Sequence sequence{std::move(elements), kind};
  for (const Value& element : sequence.elements) sequence.bulk.add(element);
  Value value;
  value.held_ = std::make_shared<const Sequence>(std::move(sequence));
  return value;
}

// A key that comes again keeps its place and takes the later value.
Value Value::dict(Entries entries) {
  Dict dict;
  std::unordered_map<std::string, size_t> places;
  for (auto& [key, element] : entries) {
    if (!key.is_text() && !key.is_integer()) unsupported(fmt::format("{} as a key", key.kind()));
    dict.bulk.add(key);
    dict.bulk.add(element);
    const auto [place, is_new] =
        places.emplace(key.is_text() ? "'" + key.text() : fmt::to_string(key.integer()), places.size());
    if (is_new) dict.entries.emplace_back(key, Value());
    dict.entries[place->second].second = std::move(element);
  }
  Value value;
  value.held_ = std::make_shared<const Dict>(std::move(dict));
  return value;
}

template <class Held>
const Held& Value::as(std::string_view wanted) const {
  if (!holds<Held>()) fault("it needs {}, and has {}", wanted, kind());
  return std::get<Held>(held_);
}

int64_t Value::integer() const { return is_flag() ? std::get<bool>(held_) : as<int64_t>("a whole number"); }
double Value::number() const { return is_integer() ? static_cast<double>(integer()) : as<double>("a number"); }
const std::string& Value::text() const { return *as<std::shared_ptr<const std::string>>("a text"); }
const Sequence& Value::sequence() const { return *as<std::shared_ptr<const Sequence>>("a list"); }
const Dict& Value::dict() const { return *as<std::shared_ptr<const Dict>>("a dict"); }
const Function& Value::function() const { return *as<std::shared_ptr<const Function>>("a function"); }
Variables& Value::name_space() const { return *as<Variables*>("a namespace"); }

bool Value::is_true() const {
  if (is_number()) return number() != 0;
  if (is_text()) return !text().empty();
  if (is_sequence()) return sequence().kind == SequenceKind::Generator || !sequence().elements.empty();
  if (is_dict()) return !dict().entries.empty();
  return !is_undefined() && !is_none();
}

std::string_view Value::kind() const {
  if (is_undefined()) return "an undefined value";
  if (is_none()) return "none";
  if (is_number()) return is_flag() ? "true or false" : "a number";
  if (is_text()) return "a text";
  if (is_sequence()) return sequence().kind <= SequenceKind::Tuple ? "a list" : "an iterator";
  return is_dict() ? "a dict" : is_function() ? "a function" : "a namespace";
}

double Value::size() const {
  if (is_text()) return Budget::kStep + static_cast<double>(text().size());
  const size_t elements = is_sequence() ? sequence().elements.size() : is_dict() ? dict().entries.size() : 0;
  return Budget::kStep * static_cast<double>(elements + 1);
}

double Value::weight() const {
  return is_sequence() ? sequence().bulk.weight : is_dict() ? dict().bulk.weight : size();
}

const Value* Dict::find(const Value& key) const {
  const auto found = std::ranges::find_if(entries, [&](const auto& entry) { return entry.first == key; });
  return found == entries.end() ? nullptr : &found->second;
}

bool operator==(const Value& a, const Value& b) {
  if (a.is_integer() && b.is_integer()) return a.integer() == b.integer();
  if (a.is_number() && b.is_number()) return a.number() == b.number();
  if (a.is_text() && b.is_text()) return a.text() == b.text();
  if (a.is_sequence() && b.is_sequence()) {
    return a.sequence().kind == b.sequence().kind && a.sequence().elements == b.sequence().elements;
  }
  if (a.is_dict() && b.is_dict()) {
    constexpr size_t kMostCompared = 256;  // each key is looked up among all
    if (a.dict().entries.size() != b.dict().entries.size()) return false;
    if (a.dict().entries.size() > kMostCompared) unsupported("a comparison of large dicts");
    return std::ranges::all_of(a.dict().entries, [&](const auto& entry) {
      const Value* other = b.dict().find(entry.first);
      return other != nullptr && *other == entry.second;
    });
  }
  if (a.is_namespace() && b.is_namespace()) return &a.name_space() == &b.name_space();
  return (a.is_none() && b.is_none()) || (a.is_undefined() && b.is_undefined());
}

bool operator<(const Value& a, const Value& b) {
  if (a.is_integer() && b.is_integer()) return a.integer() < b.integer();
  if (a.is_number() && b.is_number()) return a.number() < b.number();
  if (a.is_text() && b.is_text()) return a.text() < b.text();
  if (!a.is_sequence() || !b.is_sequence()) fault("it asks whether {} is less than {}", a.kind(), b.kind());
  const std::vector<Value>&first = a.sequence().elements, &second = b.sequence().elements;
  const auto [x, y] = std::mismatch(first.begin(), first.end(), second.begin(), second.end());
  return y != second.end() && (x == first.end() || *x < *y);
}

std::vector<Value> elements_of(const Value& value, Budget& budget) {
  budget.spend(value.size() * (value.is_text() ? 2 * Budget::kStep : 1));
  std::vector<Value> elements;
  if (value.is_text()) {
    for_each_character(value.text(), [&](char32_t, Stretch part) {
      elements.emplace_back(value.text().substr(part.begin, part.size()));
    });
  } else if (value.is_dict()) {
    for (const auto& entry : value.dict().entries) elements.push_back(entry.first);
  } else if (!value.is_undefined()) {
    const Sequence& sequence = value.sequence();
    if (sequence.kind == SequenceKind::Generator && std::exchange(sequence.is_used_up, true))
      unsupported("an iterator twice");
    elements = sequence.elements;
  }
  return elements;
}

}  // namespace burnish::data::jinja
