#include <httplib.h>

#include "cli/commands.h"
#include "cli/page.h"
#include "cli/publisher.h"
#include "history/trends.h"
#include "report/json_report.h"
#include "support/error.h"
#include "support/text.h"

namespace assay {
namespace {

using httplib::Request;
using httplib::Response;

bool is_loopback(std::string_view host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string_view::npos;
  return host == "localhost" || host == "::1" || (is_address && host.starts_with("127."));
}

std::string host_of(const Request& request) {
  const std::string header = request.get_header_value("Host");
  std::string_view rest = header;
  return std::string(take_prefix(rest, "[") ? take_until(rest, ']') : take_until(rest, ':'));
}

void refuse(Response& response, int status, const std::string& message) {
  response.status = status;
  response.set_content(message + "\n", "text/plain; charset=utf-8");
}

void send_json(Response& response, const std::function<void(const Sink&)>& write) {
  std::string body;
  write([&](std::string_view piece) { body += piece; });
  response.set_content(body, "application/json");
}

// Each request opens the history anew: it then sees runs as they are recorded, and threads share nothing.
void add_routes(httplib::Server& server, const std::string& history_path) {
  server.Get("/", [](const Request&, Response& response) {
    response.set_content(std::string(empty_page()), "text/html; charset=utf-8");
  });
  server.Get("/api/history", [&](const Request&, Response& response) {
    History history = open_existing_history(history_path);
    send_json(response,
              [&](const Sink& sink) { write_trends_json(find_trends(history, history.target_names()), sink); });
  });
  server.Get("/api/runs/:id", [&](const Request& request, Response& response) {
    const auto id = parse_integer(request.path_params.at("id"));
    const auto report = open_existing_history(history_path).load(id.value_or(0), History::Detail::Everything);
    if (report) {
      send_json(response, [&](const Sink& sink) { write_json(*report, sink); });
    } else {
      refuse(response, 404, "The history has no such run.");
    }
  });
  server.set_exception_handler([](const Request&, Response& response, const std::exception_ptr& thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::exception& error) {
      refuse(response, 500, error.what());
    }
  });
}

}  // namespace

int serve_command(const std::string& history_path, const std::string& host, int port) {
  open_existing_history(history_path);
  httplib::Server server;
  add_routes(server, history_path);
  server.set_default_headers({{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}});
  // A web page elsewhere could otherwise read test output by pointing its own name at the loopback address.
  server.set_pre_routing_handler([&](const Request& request, Response& response) {
    if (!is_loopback(host) || is_loopback(host_of(request))) return httplib::Server::HandlerResponse::Unhandled;
    refuse(response, 403, "This server answers only as localhost. Start it with --host to share it.");
    return httplib::Server::HandlerResponse::Handled;
  });
  // The library's default, SO_REUSEPORT, would let a second server share the port without a word.
  server.set_socket_options([](socket_t socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  const int bound = port == 0 ? server.bind_to_any_port(host) : server.bind_to_port(host, port) ? port : -1;
  if (bound < 0) {
    throw InputError("cannot listen on " + host + " port " + std::to_string(port) +
                     ". Choose another with --port; 0 takes any that is free.");
  }
  std::printf("http://%s:%d/\n", (contains(host, ":") ? "[" + host + "]" : host).c_str(), bound);
  std::fflush(stdout);
  return server.listen_after_bind() ? exit_done : exit_failed;
}

}  // namespace assay
