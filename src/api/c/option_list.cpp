#include "api/c/option_list.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "core/errors.h"

namespace burnish::c {
namespace {

using options::Option;

const Option& option_named(const options::Options& known, std::string_view spelling) {
  std::string name(spelling);
  std::ranges::replace(name, '_', '-');
  const auto found = std::ranges::find(known, name, &Option::name);
  if (found == known.end()) {
    reject("this call has no option '{}'; it takes {}", spelling,
           fmt::join(std::views::transform(known, &Option::name), ", "));
  }
  return *found;
}

}  // namespace

void set_options(const options::Options& known, const char* const* list) {
  std::set<std::string_view> names;
  for (; list != nullptr && *list != nullptr; ++list) {
    const std::string_view text = *list;
    const size_t sign = text.find('=');
    const Option& option = option_named(known, text.substr(0, sign));
    if (!names.insert(option.name).second && !option.repeats)
      reject("the option '{}' is given more than once; give it once", option.name);
    if (sign == std::string_view::npos && !option.value_name.empty())
      reject("the option '{0}' needs a value; write {0}={1}", option.name, option.value_name);
    option.set(fmt::format("the option '{}'", option.name),
               sign == std::string_view::npos ? "true" : text.substr(sign + 1));
  }
  for (const Option& option : known) {
    if (names.contains(option.name) && !option.needs.empty() && !names.contains(option.needs))
      reject("the option '{}' needs '{}'; give both", option.name, option.needs);
  }
}

}  // namespace burnish::c
