#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Options that are set by name and from text, as on the command line and in the C API.
namespace burnish::options {

using Words = std::vector<std::string>;

/// It refers to the variable that it fills, which must outlive it.
struct Option {
  /// Without dashes. One in capitals is a positional argument.
  std::string name;

  /// What the help calls the value, such as N or FILE. Empty for a flag.
  std::string value_name;

  std::string help;

  /// Gives nothing if it took the text, and otherwise what it would take, such as "a number".
  std::function<std::string(std::string_view text)> take;

  std::string heading;
  Words choices;  // for the command line to suggest; the library checks the value again
  std::string needs, excludes;
  bool repeats = false;
  bool is_required = false;

  Option required() &&;
  Option needing(std::string other) &&;
  Option excluding(std::string other) &&;
  Option one_of(Words words) &&;

  /// Throws an InputError, which calls the option `spelling`, if the text will not do.
  void set(std::string_view spelling, std::string_view text) const;
};

using Options = std::vector<Option>;

/// Text or a number. A vector takes its values joined by commas. option.cpp lists the types.
template <class Value>
Option value(const std::string& name, const std::string& value_name, Value& variable, const std::string& help);

/// A whole number from 1.
Option count(const std::string& name, const std::string& value_name, int64_t& variable, const std::string& help);

/// One more text each time that it is given, commas and all.
Option repeated(const std::string& name, const std::string& value_name, Words& variable, const std::string& help);

Option flag(const std::string& name, bool& variable, const std::string& help, bool value_if_given = true);

/// The same options, to be listed under this heading in the help.
Options under(const std::string& heading, Options options);

Options joined(std::initializer_list<Options> groups);

}  // namespace burnish::options
