#include "burnish/detail/option.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <ranges>
#include <set>

#include "core/errors.h"

namespace burnish::detail::options {
namespace {

// Each `read` answers as Option::take does.
std::string read(std::string_view text, std::string& variable) {
  variable = text;
  return text.empty() ? "some text" : "";
}

template <class Number>
  requires std::is_arithmetic_v<Number>
std::string read(std::string_view text, Number& variable) {
  // People write +1 and 10_000.
  std::string digits(text.substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0));
  std::erase(digits, '_');
  const char* last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, variable);
  if (error == std::errc() && end == last) return "";
  if (error == std::errc::result_out_of_range) return "a number of fewer digits";
  if (std::is_floating_point_v<Number>) return "a number";
  return std::is_signed_v<Number> ? "a whole number" : "a whole number from 0";
}

template <class Value>
std::string read(std::string_view text, std::optional<Value>& variable) {
  return read(text, variable.emplace());
}

template <class Value>
std::string read(std::string_view text, std::vector<Value>& variable) {
  if (text.empty()) return "values joined by commas";
  for (const auto part : std::views::split(text, ',')) {
    const std::string wanted = read(std::string_view(part.begin(), part.end()), variable.emplace_back());
    if (!wanted.empty()) return wanted + ", or several joined by commas";
  }
  return "";
}

template <class Value>
std::string written(const Value& variable) {
  return fmt::to_string(variable);
}

template <class Value>
std::string written(const std::optional<Value>& variable) {
  return variable ? written(*variable) : "";
}

template <class Value>
std::string written(const std::vector<Value>& variable) {
  return fmt::format("{}", fmt::join(variable, ","));
}

const Option& option_named(const Options& known, const Given& given) {
  std::string name = given.name;
  std::ranges::replace(name, '_', '-');
  const auto found = std::ranges::find(known, name, &Option::name);
  if (found != known.end()) return *found;
  if (!given.place.empty()) reject("{}: '{}' is not an option here; correct it", given.place, given.name);
  std::string names = fmt::format("{}", fmt::join(std::views::transform(known, &Option::name), ", "));
  reject("this call has no option '{}'; it takes {}", given.name, names);
}

template <class Value>
constexpr bool kIsList = false;

template <class Value>
constexpr bool kIsList<std::vector<Value>> = true;

}  // namespace

Option Option::required() && {
  is_required = true;
  return std::move(*this);
}

Option Option::needing(std::string other) && {
  needs = std::move(other);
  return std::move(*this);
}

Option Option::excluding(std::string other) && {
  excludes = std::move(other);
  return std::move(*this);
}

Option Option::one_of(Words words) && {
  choices = std::move(words);
  return std::move(*this);
}

Option Option::resuming(OnResume rule) && {
  on_resume = rule;
  return std::move(*this);
}

void Option::set(std::string_view spelling, std::string_view text) const {
  const std::string wanted = take(text);
  if (!wanted.empty()) throw InputError(fmt::format("{} cannot be '{}'; it takes {}", spelling, text, wanted));
}

template <class Value>
Option value(const std::string& name, const std::string& value_name, Value& variable, const std::string& help) {
  const auto take = [&variable](std::string_view text) { return read(text, variable); };
  return {.name = name,
          .value_name = value_name,
          .help = help,
          .take = take,
          .text = [&variable] { return written(variable); },
          .repeats = kIsList<Value>};
}

template Option value(const std::string&, const std::string&, std::string&, const std::string&);
template Option value(const std::string&, const std::string&, int&, const std::string&);
template Option value(const std::string&, const std::string&, int64_t&, const std::string&);
template Option value(const std::string&, const std::string&, uint64_t&, const std::string&);
template Option value(const std::string&, const std::string&, double&, const std::string&);
template Option value(const std::string&, const std::string&, std::optional<int64_t>&, const std::string&);
template Option value(const std::string&, const std::string&, std::optional<double>&, const std::string&);
template Option value(const std::string&, const std::string&, Words&, const std::string&);
template Option value(const std::string&, const std::string&, std::vector<int64_t>&, const std::string&);
template Option value(const std::string&, const std::string&, std::vector<double>&, const std::string&);

Option count(const std::string& name, const std::string& value_name, int64_t& variable, const std::string& help) {
  static constexpr int64_t kMost = int64_t{1} << 31;
  Option option = value(name, value_name, variable, help);
  option.take = [&variable](std::string_view text) {
    const bool is_count = read(text, variable).empty() && variable >= 1 && variable <= kMost;
    return is_count ? "" : fmt::format("a whole number from 1 to {}", kMost);
  };
  return option;
}

Option repeated(const std::string& name, const std::string& value_name, Words& variable, const std::string& help) {
  Option option = value(name, value_name, variable, help);
  option.take = [&variable](std::string_view text) { return read(text, variable.emplace_back()); };
  return option;
}

Option flag(const std::string& name, bool& variable, const std::string& help, bool value_if_given) {
  const auto take = [&variable, value_if_given](std::string_view text) {
    variable = (text == "true") == value_if_given;
    return text == "true" || text == "false" ? "" : "true or false";
  };
  return {.name = name, .help = help, .take = take, .text = [&variable, value_if_given] {
            return written(variable == value_if_given);
          }};
}

Options under(const std::string& heading, Options options) {
  for (Option& option : options) option.heading = heading;
  return options;
}

Options joined(std::initializer_list<Options> groups) {
  Options all;
  for (const Options& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

void set(const Options& known, const std::vector<Given>& given) {
  std::set<std::string_view> names;
  for (const Given& one : given) {
    const Option& option = option_named(known, one);
    const std::string spelling = fmt::format("{}the option '{}'", one.place.empty() ? "" : one.place + ": ", one.name);
    if ((!names.insert(option.name).second || one.values.size() > 1) && !option.repeats)
      reject("{} is given more than once; give it once", spelling);
    if (one.values.empty() && !option.value_name.empty())
      reject("{} needs a value; write {}={}", spelling, one.name, option.value_name);
    for (const std::string& value : one.values.empty() ? Words{"true"} : one.values) option.set(spelling, value);
  }
  for (const Option& option : known) {
    if (!names.contains(option.name) || option.text() == "false") continue;
    if (!option.needs.empty() && !names.contains(option.needs))
      reject("the option '{}' needs '{}'; give both", option.name, option.needs);
    if (names.contains(option.excludes))
      reject("both {} and {} are set; give one of them", option.excludes, option.name);
  }
}

}  // namespace burnish::detail::options
