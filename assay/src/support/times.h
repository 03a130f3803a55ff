#pragma once

#include <optional>
#include <string>
#include <string_view>

// Instants are seconds since 1970 in UTC, and durations are seconds.
namespace assay {

double now();

/// Nothing for a date that does not exist.
std::optional<double> instant_of(int year, int month, int day, double seconds_into_day);

/// Reads the ISO 8601 time that starts the text; one without a zone is taken as UTC. GoogleTest dates cases that never
/// began in 1970, so that year gives nothing.
std::optional<double> parse_instant(std::string_view text);

/// Reads "0.12", "0.12s", "0.", "1,234.56" and "0,5". A negative or unreadable duration is unknown.
std::optional<double> parse_seconds(std::string_view text);

/// "2024-03-02T09:11:05.123Z"
std::string format_instant(double instant);

}  // namespace assay
