#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace assay {

/// Bytes that are not UTF-8 are replaced. Throws an InputError that names the place.
nlohmann::json parse_json(std::string_view text);

/// A file of settings, which may start with a byte-order mark. Throws an InputError that names it.
nlohmann::json read_json_file(const std::string& path);

}  // namespace assay
