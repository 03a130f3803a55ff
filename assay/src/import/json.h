#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace assay {

/// Bytes that are not UTF-8 are taken as Latin-1. Throws an InputError that names the place.
nlohmann::json parse_json(std::string_view text);

}  // namespace assay
