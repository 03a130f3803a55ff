#include <curl/curl.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <exception>
#include <memory>

#include "core/environment.h"
#include "core/errors.h"
#include "hub/transport.h"

namespace burnish::hub {
namespace {

// A bundled libcurl knows only where the machine that built it kept its certificates.
void trust_certificates(CURL* curl) {
  if (const std::string folder = environment("SSL_CERT_DIR"); !folder.empty())
    curl_easy_setopt(curl, CURLOPT_CAPATH, folder.c_str());
  for (const char* variable : {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (environment(variable).empty()) continue;
    curl_easy_setopt(curl, CURLOPT_CAINFO, environment(variable).c_str());
    return;
  }
  for (const char* usual : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                            "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(usual, R_OK) != 0) continue;
    curl_easy_setopt(curl, CURLOPT_CAINFO, usual);
    return;
  }
}

struct Exchange {
  const HttpRequest& request;
  CURL* curl;
  Response response;
  std::exception_ptr thrown;

  void read_headers() {
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    for (curl_header* header = nullptr; (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr;) {
      std::string name = header->name;
      std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
      response.headers[name] = header->value;
    }
  }

  // No exception may pass through libcurl.
  static size_t take(char* bytes, size_t /*one*/, size_t count, void* context) {
    auto& self = *static_cast<Exchange*>(context);
    try {
      if (self.response.status == 0) self.read_headers();
      if (self.response.status / 100 == 2) self.request.on_body(self.response, {bytes, count});
      return count;
    } catch (...) {
      self.thrown = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }
};

class CurlTransport final : public Transport {
 public:
  CurlTransport() { curl_global_init(CURL_GLOBAL_DEFAULT); }

  Response send(const HttpRequest& request) const override {
    const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
    CURL* curl = handle.get();
    if (curl == nullptr) fail("libcurl cannot start");
    curl_slist* lines = nullptr;
    for (const std::string& header : request.headers) lines = curl_slist_append(lines, header.c_str());
    const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(lines, curl_slist_free_all);
    Exchange exchange{request, curl};
    std::array<char, CURL_ERROR_SIZE> fault{};
    curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "burnish");
    curl_easy_setopt(curl, CURLOPT_NOBODY, request.on_body ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, request.timeout_seconds);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, request.timeout_seconds);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, fault.data());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Exchange::take);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
    trust_certificates(curl);
    const CURLcode result = curl_easy_perform(curl);
    if (exchange.thrown) std::rethrow_exception(exchange.thrown);
    exchange.read_headers();
    if (result != CURLE_OK) exchange.response.fault = fault[0] != '\0' ? fault.data() : curl_easy_strerror(result);
    char* redirection = nullptr;
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirection);
    if (redirection != nullptr) exchange.response.redirection = redirection;
    return exchange.response;
  }

  std::string origin_of(const std::string& url) const override {
    const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
    if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return {};
    const auto part = [&](CURLUPart which) {
      char* text = nullptr;
      curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
      const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
      return std::string(text != nullptr ? text : "");
    };
    return fmt::format("{}://{}:{}", part(CURLUPART_SCHEME), part(CURLUPART_HOST), part(CURLUPART_PORT));
  }

  std::string digest(const char* algorithm, const std::function<std::string_view()>& next) const override {
    const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    if (EVP_DigestInit_ex(context.get(), EVP_get_digestbyname(algorithm), nullptr) != 1)
      fail("OpenSSL cannot compute {}", algorithm);
    for (std::string_view piece = next(); !piece.empty(); piece = next())
      EVP_DigestUpdate(context.get(), piece.data(), piece.size());
    std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
    unsigned size = 0;
    EVP_DigestFinal_ex(context.get(), bytes.data(), &size);
    std::string text;
    for (unsigned i = 0; i < size; ++i) text += fmt::format("{:02x}", bytes[i]);
    return text;
  }
};

}  // namespace
}  // namespace burnish::hub

const burnish::hub::Transport* burnish_http_transport() {
  static const burnish::hub::CurlTransport transport;
  return &transport;
}
