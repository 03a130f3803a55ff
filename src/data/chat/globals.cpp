#include <array>
#include <ctime>

#include "data/chat/interpreter.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data::jinja {
namespace {

Value range_of(const Arguments& arguments) {
  constexpr size_t kLongest = 100'000;  // as in Jinja's sandbox
  const std::vector<Value> given = arguments.bind("range", {"start", "stop", "step"});
  const bool has_start = !given[1].is_undefined();
  const int64_t stop = given[has_start ? 1 : 0].integer(), step = given[2].is_undefined() ? 1 : given[2].integer();
  if (step == 0) fault("a range has a step of zero");
  std::vector<Value> numbers;
  for (int64_t next = has_start ? given[0].integer() : 0; step > 0 ? next < stop : next > stop;) {
    numbers.emplace_back(next);
    if (numbers.size() > kLongest) fault("a range has more than {} numbers", kLongest);
    if (__builtin_add_overflow(next, step, &next)) break;
  }
  return Value::list(std::move(numbers), SequenceKind::View);
}

std::string time_now(const std::string& format) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::array<char, 1024> buffer{};
  const std::string text(buffer.data(), std::strftime(buffer.data(), buffer.size(), format.c_str(), &local));
  if (text.empty() != format.empty() || valid_utf8_length(text) < text.size())
    unsupported(fmt::format("the time format {:?}", format));
  return text;
}

}  // namespace

bool is_global_function(std::string_view name) {
  return name == "range" || name == "namespace" || name == "dict" || name == "raise_exception" ||
         name == "strftime_now";
}

Value call_global(const std::string& name, const Arguments& arguments, std::deque<Variables>& namespaces,
                  Budget& budget) {
  if (name == "range") return range_of(arguments);
  if (name == "raise_exception") throw Refusal(to_text(arguments.bind(name, {"message"})[0]));
  if (name == "strftime_now") {
    budget.spend(100 * Budget::kStep);
    return time_now(arguments.bind(name, {"format"})[0].text());
  }
  Entries entries;
  for (const Value& given : arguments.positional)
    entries.insert(entries.end(), given.dict().entries.begin(), given.dict().entries.end());
  entries.insert(entries.end(), arguments.named.begin(), arguments.named.end());
  for (const auto& entry : entries) budget.spend(entry.first.size() + 2 * Budget::kStep);
  if (name == "dict") return Value::dict(std::move(entries));
  Variables& variables = namespaces.emplace_back();
  for (const auto& [key, value] : entries) variables[key.text()] = value;
  return Value(&variables);
}

}  // namespace burnish::data::jinja
