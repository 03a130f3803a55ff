#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// What the module libburnish_http.so does for the library, which therefore starts without libcurl.
namespace burnish::hub {

struct Response {
  /// Zero if no answer came.
  long status = 0;

  /// By their names in lower case.
  std::map<std::string, std::string> headers;

  /// Where a redirection leads, as a whole URL. It is not followed.
  std::string redirection;

  /// Why the answer did not come, or did not come whole.
  std::string fault;

  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;

  /// For the connection, and for each wait for more bytes.
  long timeout_seconds = 10;

  /// Takes the body of an answer whose status is 2xx, a piece at a time. Without it the request is a HEAD.
  std::function<void(const Response&, std::string_view)> on_body;
};

class Transport {
 public:
  virtual ~Transport() = default;

  /// Passes on an exception from `on_body`.
  virtual Response send(const HttpRequest& request) const = 0;

  /// "https://host:443". Empty for what is no URL.
  virtual std::string origin_of(const std::string& url) const = 0;

  /// In hexadecimal, of the pieces that `next` gives until it gives an empty one. The algorithm is "sha1" or "sha256".
  virtual std::string digest(const char* algorithm, const std::function<std::string_view()>& next) const = 0;
};

/// Loads the module the first time. Rejects a build that has none.
const Transport& transport();

}  // namespace burnish::hub

extern "C" [[gnu::visibility("default")]] const burnish::hub::Transport* burnish_http_transport();
