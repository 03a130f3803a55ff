#pragma once

#include "data/chat/value.h"

// Jinja's operators, filters and tests, and Python's methods. Each spends what it does beyond a pass over its result.
namespace burnish::data::jinja {

struct Arguments {
  std::vector<Value> positional;
  std::vector<std::pair<std::string, Value>> named;

  /// A value for each of a function's parameters, which is undefined if it is not given. Others are not supported.
  std::vector<Value> bind(std::string_view function, std::initializer_list<std::string_view> parameters) const;
};

/// For + - * / // % ** and ~.
Value apply_operator(std::string_view sign, const Value& a, const Value& b, Budget& budget);

/// For == != < <= > >= "in" and "not in".
bool compare(std::string_view sign, const Value& a, const Value& b, Budget& budget);

/// `object.name` prefers a method to a key, and `object[key]` the reverse. Either may be undefined.
Value attribute_of(const Value& object, const std::string& name, Budget& budget);
Value item_of(const Value& object, const Value& key, Budget& budget);

Value slice_of(const Value& object, const Value& start, const Value& stop, const Value& step, Budget& budget);

bool has_method(const Value& object, std::string_view name);
Value call_method(const Value& object, const std::string& name, const Arguments& arguments, Budget& budget);

Value apply_filter(const std::string& name, const Value& subject, const Arguments& arguments, Budget& budget);
bool apply_test(const std::string& name, const Value& subject, const Arguments& arguments, Budget& budget);

/// The filters that make text. Absent for another name.
std::optional<Value> apply_text_filter(const std::string& name, const Value& subject, const Arguments& arguments,
                                       Budget& budget);

/// Text with HTML's signs escaped, unless it is marked safe.
Value escaped(const Value& value);

}  // namespace burnish::data::jinja
