#include "support/times.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "support/text.h"

namespace assay {
namespace {

constexpr int seconds_per_day = 86400;

/// The offset east of UTC in "+01:00", "-0800" or "+01"; 0 for anything else.
int zone_offset(std::string_view zone) {
  if (zone.size() < 3 || (zone[0] != '+' && zone[0] != '-')) return 0;
  const int hours = parse_integer(zone.substr(1, 2)).value_or(0);
  std::string_view rest = zone.substr(3);
  take_prefix(rest, ":");
  const int minutes = parse_integer(rest.substr(0, 2)).value_or(0);
  return (zone[0] == '-' ? -1 : 1) * (hours * 3600 + minutes * 60);
}

}  // namespace

double now() { return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count(); }

std::optional<double> instant_of(int year, int month, int day, double seconds_into_day) {
  if (year <= 1970 || year > 9998) return std::nullopt;
  const auto date = std::chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  return static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count()) * seconds_per_day +
         seconds_into_day;
}

std::optional<double> parse_instant(std::string_view text) {
  text = trim(text);
  if (text.size() < 19 || text[4] != '-' || text[7] != '-' || text[13] != ':' || text[16] != ':') return std::nullopt;
  const auto field = [&](size_t start, size_t length) { return parse_integer(text.substr(start, length)); };
  size_t end = 19;
  while (end < text.size() && (is_digit(text[end]) || (end == 19 && text[end] == '.'))) ++end;
  const auto year = field(0, 4);
  const auto month = field(5, 2);
  const auto day = field(8, 2);
  const auto hour = field(11, 2);
  const auto minute = field(14, 2);
  const auto second = parse_number(text.substr(17, end - 17));
  if (!year || !month || !day || !hour || !minute || !second || *second > 61) return std::nullopt;
  return instant_of(*year, *month, *day, *hour * 3600 + *minute * 60 + *second - zone_offset(text.substr(end)));
}

std::optional<double> parse_seconds(std::string_view text) {
  std::string digits(trim(text));
  if (digits.ends_with('s')) digits.pop_back();
  // Whichever of the two marks comes last is the decimal one; writers always give decimals with thousands.
  const size_t mark = digits.find_last_of(".,");
  if (mark != std::string::npos && digits[mark] == ',') {
    std::erase(digits, '.');
    digits[digits.rfind(',')] = '.';
  }
  std::erase(digits, ',');
  const auto seconds = parse_number(digits);
  return seconds && *seconds >= 0 && *seconds < 1e10 ? seconds : std::nullopt;
}

std::string format_instant(double instant) {
  const std::chrono::sys_time<std::chrono::milliseconds> time{std::chrono::milliseconds(std::llround(instant * 1000))};
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::hh_mm_ss clock(time - midnight);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

}  // namespace assay
