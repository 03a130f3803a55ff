#pragma once

#include <fmt/format.h>

#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

// The part of Jinja that chat templates use. Its values behave as Python's do.
namespace burnish::data::jinja {

/// What is wrong at some line of a template. Whoever knows the line makes an InputError of it.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fault(fmt::format_string<Args...> message, Args&&... args) {
  throw Fault(fmt::format(message, std::forward<Args>(args)...));
}

/// `what` is such as "the filter 'wordwrap'".
[[noreturn]] inline void unsupported(std::string_view what) { fault("it uses {}, which is not supported", what); }

/// The work that a rendering has left, in bytes made or read. That bounds its time and its memory.
class Budget {
 public:
  /// What a step costs, or an element of a list.
  static constexpr double kStep = 64;

  explicit Budget(double bytes) : left_(bytes) {}

  void spend(double bytes) {
    left_ -= bytes;
    if (left_ < 0) fault("it takes far more time or memory than a template should");
  }

 private:
  double left_;
};

class Value;
struct Node;
struct Scope;
struct Sequence;
struct Dict;
struct Function;

using Variables = std::map<std::string, Value, std::less<>>;
using Entries = std::vector<std::pair<Value, Value>>;

/// A view is a dict's keys, values or items, or a range. A generator is what filters such as `map` give.
enum class SequenceKind { List, Tuple, View, Generator };

/// Immutable, but for a namespace. Copies share their contents.
class Value {
 public:
  Value() = default;  // undefined
  Value(bool flag) : held_(flag) {}
  Value(int64_t number) : held_(number) {}
  Value(double number) : held_(number) {}
  Value(std::string text, bool is_markup = false)
      : held_(std::make_shared<const std::string>(std::move(text))), is_markup_(is_markup) {}
  Value(const char* text) : Value(std::string(text)) {}
  explicit Value(Function function);

  /// The rendering owns it, so that it can hold itself and still be freed.
  explicit Value(Variables* name_space) : held_(name_space) {}

  static Value none();
  static Value list(std::vector<Value> elements, SequenceKind kind = SequenceKind::List);
  static Value dict(Entries entries);

  bool is_undefined() const { return holds<std::monostate>(); }
  bool is_none() const { return holds<std::nullptr_t>(); }
  bool is_flag() const { return holds<bool>(); }
  bool is_integer() const { return holds<int64_t>() || is_flag(); }
  bool is_number() const { return holds<double>() || is_integer(); }
  bool is_text() const { return holds<std::shared_ptr<const std::string>>(); }
  bool is_sequence() const { return holds<std::shared_ptr<const Sequence>>(); }
  bool is_dict() const { return holds<std::shared_ptr<const Dict>>(); }
  bool is_function() const { return holds<std::shared_ptr<const Function>>(); }
  bool is_namespace() const { return holds<Variables*>(); }

  /// Text that is marked safe, which escapes any other that is added to it.
  bool is_markup() const { return is_markup_; }

  /// Each is a fault for another kind of value.
  int64_t integer() const;
  double number() const;
  const std::string& text() const;
  const Sequence& sequence() const;
  const Dict& dict() const;
  const Function& function() const;
  Variables& name_space() const;

  bool is_true() const;
  std::string_view kind() const;

  /// About the bytes that it takes: by itself, and with all that it holds, as often as it holds it.
  double size() const;
  double weight() const;

 private:
  template <class Held>
  bool holds() const {
    return std::holds_alternative<Held>(held_);
  }
  template <class Held>
  const Held& as(std::string_view wanted) const;

  std::variant<std::monostate, std::nullptr_t, bool, int64_t, double, std::shared_ptr<const std::string>,
               std::shared_ptr<const Sequence>, std::shared_ptr<const Dict>, std::shared_ptr<const Function>,
               Variables*>
      held_;
  bool is_markup_ = false;
};

/// What a value holds, directly or not. Both are limited, so that no pass over one value is too deep or too long.
struct Bulk {
  double weight = Budget::kStep;
  int depth = 1;

  void add(const Value& value);
};

struct Sequence {
  std::vector<Value> elements;
  SequenceKind kind;
  Bulk bulk;
  mutable bool is_used_up = false;  // for a generator
};

struct Dict {
  Entries entries;  // in the order in which they were given
  Bulk bulk;

  const Value* find(const Value& key) const;
};

/// A macro, a method of `self`, or else a global function.
struct Function {
  std::string name;
  std::optional<Value> self;
  const Node* macro = nullptr;
  std::weak_ptr<Scope> scope;  // in which the macro was defined
};

bool operator==(const Value& a, const Value& b);
bool operator<(const Value& a, const Value& b);

/// What a loop visits: a text's characters, or a dict's keys.
std::vector<Value> elements_of(const Value& value, Budget& budget);

/// Python's str.
std::string to_text(const Value& value);

struct JsonStyle {
  bool ensures_ascii = false, sorts_keys = false;
  std::optional<std::string> indent;
  std::string item_separator = ", ", key_separator = ": ";
};

/// Python's json.dumps.
std::string to_json(const Value& value, const JsonStyle& style, Budget& budget);

/// It keeps the order of keys. Rejects what is not JSON, with `place`.
Value from_json(std::string_view json, const std::string& place);

}  // namespace burnish::data::jinja
