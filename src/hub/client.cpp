#include "hub/client.h"

#include <algorithm>
#include <fstream>

#include "core/environment.h"
#include "core/errors.h"
#include "data/text.h"

namespace burnish::hub {
namespace {

std::string first_set(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (std::string setting = environment(variable); !setting.empty()) return setting;
  }
  return {};
}

bool says_yes(const std::string& setting) {
  return std::ranges::any_of(std::initializer_list<const char*>{"1", "on", "yes", "true"},
                             [&](const char* yes) { return data::same_word(setting, yes); });
}

std::filesystem::path with_home(const std::string& path) {
  return path == "~" || path.starts_with("~/") ? environment("HOME") + path.substr(1) : path;
}

std::filesystem::path settings_folder() {
  if (const std::string folder = environment("HF_HOME"); !folder.empty()) return with_home(folder);
  if (const std::string folder = environment("XDG_CACHE_HOME"); !folder.empty())
    return with_home(folder) / "huggingface";
  if (environment("HOME").empty()) reject("there is no home folder to keep models in; set HF_HOME to a folder");
  return with_home("~/.cache/huggingface");
}

std::string token() {
  if (says_yes(environment("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) return {};
  std::string text = first_set({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  const std::string path = environment("HF_TOKEN_PATH");
  if (text.empty() && !(path.empty() && first_set({"HF_HOME", "XDG_CACHE_HOME", "HOME"}).empty()))
    std::ifstream(path.empty() ? settings_folder() / "token" : with_home(path)) >> text;
  std::erase_if(text, [](unsigned char letter) { return letter <= ' '; });
  return text;
}

long timeout_for(const HttpRequest& request) {
  constexpr double kUsual = 10, kLongest = 3600;
  const char* variable = request.on_body ? "HF_HUB_DOWNLOAD_TIMEOUT" : "HF_HUB_ETAG_TIMEOUT";
  return static_cast<long>(std::clamp(data::parse_number(environment(variable)).value_or(kUsual), 1.0, kLongest));
}

}  // namespace

std::filesystem::path cache_folder() {
  const std::string folder = first_set({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"});
  return folder.empty() ? settings_folder() / "hub" : with_home(folder);
}

bool is_offline() { return says_yes(first_set({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})); }

std::string endpoint() {
  std::string url = environment("HF_ENDPOINT");
  while (url.ends_with('/')) url.pop_back();
  return url.empty() ? "https://huggingface.co" : url;
}

Response ask(HttpRequest request) {
  constexpr int kMostRedirections = 10;
  const Transport& http = transport();
  const std::string own = http.origin_of(endpoint());
  if (own.empty()) reject("HF_ENDPOINT is {:?}, which is no URL; correct or unset it", endpoint());
  const std::string secret = token();
  request.timeout_seconds = timeout_for(request);
  request.headers.emplace_back("Accept-Encoding: identity");
  for (int hop = 0; hop < kMostRedirections; ++hop) {
    HttpRequest sent = request;
    if (!secret.empty() && http.origin_of(request.url) == own)
      sent.headers.push_back("Authorization: Bearer " + secret);
    Response response = http.send(sent);
    if (response.redirection.empty() || (!request.on_body && !response.header("x-linked-etag").empty()))
      return response;
    if (request.url.starts_with("https:") && !response.redirection.starts_with("https:"))
      return {.fault = "it redirects to a connection that is not encrypted"};
    request.url = response.redirection;
  }
  return {.fault = "it redirects without end"};
}

std::string escaped_for_url(std::string_view path) {
  std::string text;
  for (const char letter : path) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_plain =
        (byte < 0x80 && std::isalnum(byte) != 0) || std::string_view("-._~/").find(letter) != std::string_view::npos;
    text += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return text;
}

std::string failure_text(const Response& response) {
  if (!response.fault.empty()) return response.fault;
  const std::string message = response.header("x-error-message");
  return fmt::format("the server answered {}{}", response.status, message.empty() ? "" : ": " + message);
}

}  // namespace burnish::hub
