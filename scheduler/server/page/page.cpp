#include "scheduler/server/page/page.hpp"

#include "base/error.hpp"
#include "platform/http/client.hpp"
#include "scheduler/server/page/page_files.hpp"

namespace cellshare {
namespace {

http::Response for_browser(std::string body, const char* type) {
  return {.body = std::move(body),
          .content_type = fmt::format("{}; charset=utf-8", type),
          .headers = {{"Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'"},
                      {"X-Content-Type-Options", "nosniff"},
                      {"Cache-Control", "no-store"}}};
}

http::Route file_route(PageFile file) {
  const char* type = file.name.ends_with(".html")  ? "text/html"
                     : file.name.ends_with(".css") ? "text/css"
                                                   : "text/javascript";
  return http::get_route([file, type] { return for_browser(std::string(file.content), type); });
}

OverviewQuery read_overview_query(std::string_view query) {
  const auto number = [&](const char* name, int usual, int least, int most) {
    const std::string typed = http::query_value(query, name);
    const auto value = typed.empty() ? usual : parse_integer(typed);
    if (!value || *value < least || *value > most)
      reject("{} is {}; write a number from {} to {}", name, quote(typed), least, most);
    return static_cast<std::size_t>(*value);
  };
  const std::string state = http::query_value(query, "state");
  const auto condition = condition_named(state);
  if (!state.empty() && !condition)
    reject("state is {}; write one of {}", quote(state), list_condition_names());
  constexpr int kFarthest = 1'000'000'000;
  return {.search = http::query_value(query, "search"),
          .nodes = {number("offset", 0, 0, kFarthest), number("limit", 100, 1, 500)},
          .waiting = {number("waitingOffset", 0, 0, kFarthest), 50},
          .condition = condition,
          .node = http::query_value(query, "node")};
}

}  // namespace

std::map<std::string, http::Route> page_routes(Cluster& cluster, std::function<Feed()> feed) {
  const auto answer = [&cluster, feed = std::move(feed)](const std::string& query,
                                                         const http::Responder& respond) {
    if (!cluster.ready()) return respond(http::text_response(503, "rebuilding the ledger"));
    const Overview overview = take_overview(cluster.shared, read_overview_query(query), feed());
    respond(for_browser(write_overview(overview), "application/json"));
  };
  std::map<std::string, http::Route> routes{
      {"/favicon.ico", http::get_route([] { return http::Response{.status = 204}; })},
      {"/api/v1/cluster", {"GET", answer}}};
  for (const PageFile& file : page_files())
    routes.emplace(fmt::format("/{}", file.name == "index.html" ? "" : file.name),
                   file_route(file));
  return routes;
}

}  // namespace cellshare
