#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "burnish/export.h"

namespace burnish {

/// What a model says of one sample, in its task's terms, or a part of that: a number, a text, a list, or named fields.
/// docs/tasks.md gives each task's fields. Asking for what it does not hold is an InputError.
struct BURNISH_API Answer {
  struct Field;
  using List = std::vector<Answer>;
  using Fields = std::vector<Field>;

  std::variant<int64_t, float, double, std::string, List, Fields> value;

  const Answer& operator[](std::string_view field) const;
  double number() const;
  const std::string& text() const;
  const List& list() const;

  /// On one line, as `burnish predict` prints it.
  std::string json() const;
};

struct Answer::Field {
  std::string name;
  Answer answer;
};

}  // namespace burnish
