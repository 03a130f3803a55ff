#include "burnish/answer.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/errors.h"

namespace burnish {
namespace {

template <class Kind>
const Kind& held_as(const Answer& answer, std::string_view kind) {
  if (const auto* held = std::get_if<Kind>(&answer.value)) return *held;
  reject("the answer {} is not {}", answer.json(), kind);
}

// A text that may hold DEL or a C1 control, which JSON allows and a terminal obeys, is written in ASCII.
std::string json_string(const std::string& text) {
  const bool has_control = text.find('\xC2') != std::string::npos || text.find('\x7F') != std::string::npos;
  return nlohmann::json(text).dump(-1, ' ', has_control, nlohmann::json::error_handler_t::replace);
}

}  // namespace

const Answer& Answer::operator[](std::string_view field) const {
  for (const Field& known : held_as<Fields>(*this, "an object")) {
    if (known.name == field) return known.answer;
  }
  reject("the answer {} has no field '{}'", json(), field);
}

double Answer::number() const {
  if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<double>(*whole);
  if (const auto* single = std::get_if<float>(&value)) return *single;
  return held_as<double>(*this, "a number");
}

const std::string& Answer::text() const { return held_as<std::string>(*this, "a text"); }
const Answer::List& Answer::list() const { return held_as<List>(*this, "a list"); }

std::string Answer::json() const {
  const auto as_json = []<class Held>(const Held& held) -> std::string {
    std::string joined;
    if constexpr (std::is_same_v<Held, List>) {
      for (const Answer& item : held) joined += (joined.empty() ? "" : ",") + item.json();
      return "[" + joined + "]";
    } else if constexpr (std::is_same_v<Held, Fields>) {
      for (const Field& field : held)
        joined += fmt::format("{}{}:{}", joined.empty() ? "" : ",", json_string(field.name), field.answer.json());
      return "{" + joined + "}";
    } else if constexpr (std::is_same_v<Held, std::string>) {
      return json_string(held);
    } else if constexpr (std::is_same_v<Held, int64_t>) {
      return fmt::to_string(held);
    } else {
      if (!std::isfinite(held)) return "null";
      joined = fmt::to_string(held);
      return joined.find_first_of(".e") == std::string::npos ? joined + ".0" : joined;
    }
  };
  return std::visit(as_json, value);
}

}  // namespace burnish
