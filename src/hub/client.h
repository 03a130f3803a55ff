#pragma once

#include <filesystem>

#include "hub/transport.h"

// The hub's server, as the HF_* variables describe it.
namespace burnish::hub {

/// The folder of the cache.
std::filesystem::path cache_folder();

/// True if HF_HUB_OFFLINE forbids all requests.
bool is_offline();

std::string endpoint();

/// Follows redirections. The token goes to the endpoint's own origin, and nowhere else.
/// A HEAD stops at the first answer that describes the file, since the hub's has the checksum and a mirror's has not.
Response ask(HttpRequest request);

/// With all but letters, digits and "-._~/" escaped.
std::string escaped_for_url(std::string_view path);

/// "the server answered 403: ...", or why there was no answer.
std::string failure_text(const Response& response);

}  // namespace burnish::hub
