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

http::Route file_route(std::string_view content, const char* type) {
  return http::get_route([content, type] { return for_browser(std::string(content), type); });
}

OverviewQuery read_overview_query(std::string_view query) {
  const auto number = [&](const char* name, int usual, int least, int most) {
    const std::string typed = http::query_value(query, name);
    const auto value = typed.empty() ? usual : parse_integer(typed);
    if (!value || *value < least || *value > most)
      reject("{} is {}; write a number from {} to {}", name, quote(typed), least, most);
    return static_cast<std::size_t>(*value);
  };
  constexpr int kFarthest = 1'000'000'000;
  return {.search = http::query_value(query, "search"),
          .nodes = {number("offset", 0, 0, kFarthest), number("limit", 100, 1, 500)},
          .waiting = {number("waitingOffset", 0, 0, kFarthest), 50}};
}

}  // namespace

std::map<std::string, http::Route> page_routes(Cluster& cluster, std::function<Feed()> feed) {
  const auto answer = [&cluster, feed = std::move(feed)](const std::string& query,
                                                         const http::Responder& respond) {
    if (!cluster.ready()) return respond(http::text_response(503, "rebuilding the ledger"));
    const Overview overview = take_overview(cluster.shared, read_overview_query(query), feed());
    respond(for_browser(write_overview(overview), "application/json"));
  };
  return {{"/", file_route(page_files::kHtml, "text/html")},
          {"/page.css", file_route(page_files::kStyle, "text/css")},
          {"/page.js", file_route(page_files::kScript, "text/javascript")},
          {"/favicon.ico", http::get_route([] { return http::Response{.status = 204}; })},
          {"/api/v1/cluster", {"GET", answer}}};
}

}  // namespace cellshare
