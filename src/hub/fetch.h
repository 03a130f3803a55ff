#pragma once

#include "burnish/hub.h"

namespace burnish::hub {

/// As `fetch_model`.
std::string fetch(const std::string& name, const FetchOptions& options);

}  // namespace burnish::hub
