#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "burnish/export.h"

// Options that are set by name and from text, as the command line, the C API and Python all do.
namespace burnish::detail::options {

using Words = std::vector<std::string>;

/// Whether a resumed run may give an option another value.
enum class OnResume : uint8_t {
  Same,
  MayChange,  // with a note
  Ignored,    // it changes no result, or a checkpoint compares its effect instead
};

/// It refers to the variable that it fills, which must outlive it.
struct BURNISH_API Option {
  /// Without dashes. One in capitals is a positional argument.
  std::string name;

  /// What the help calls the value, such as N or FILE. Empty for a flag.
  std::string value_name;

  std::string help;

  /// Gives nothing if it took the text, and otherwise what it would take, such as "a number".
  std::function<std::string(std::string_view text)> take;

  /// The variable's value, as text.
  std::function<std::string()> text;

  OnResume on_resume = OnResume::Same;
  std::string heading;
  Words choices;  // for the command line to suggest; the library checks the value again
  std::string needs, excludes;
  bool repeats = false;
  bool is_required = false;

  Option required() &&;
  Option needing(std::string other) &&;
  Option excluding(std::string other) &&;
  Option one_of(Words words) &&;
  Option resuming(OnResume rule) &&;

  /// Throws an InputError, which calls the option `spelling`, if the text will not do.
  void set(std::string_view spelling, std::string_view text) const;
};

using Options = std::vector<Option>;

/// Text or a number. A vector takes its values joined by commas. option.cpp lists the types.
template <class Value>
BURNISH_API Option value(const std::string& name, const std::string& value_name, Value& variable,
                         const std::string& help);

/// A whole number from 1.
BURNISH_API Option count(const std::string& name, const std::string& value_name, int64_t& variable,
                         const std::string& help);

/// One more text each time that it is given, commas and all.
BURNISH_API Option repeated(const std::string& name, const std::string& value_name, Words& variable,
                            const std::string& help);

BURNISH_API Option flag(const std::string& name, bool& variable, const std::string& help, bool value_if_given = true);

/// The same options, to be listed under this heading in the help.
BURNISH_API Options under(const std::string& heading, Options options);

BURNISH_API Options joined(std::initializer_list<Options> groups);

/// An option as a caller or a file gave it.
struct Given {
  std::string name;     // with dashes or underscores
  Words values;         // none for a flag that is merely named
  std::string place;    // such as "run.toml: line 3"; empty outside a file
  std::string section;  // a file's heading above it, if there is one
};

/// Rejects an option that is unknown, is given twice, or lacks or contradicts another.
BURNISH_API void set(const Options& known, const std::vector<Given>& given);

/// The options in a TOML file, in the order of their lines.
BURNISH_API std::vector<Given> read_config(const std::string& path);

}  // namespace burnish::detail::options
