#include "scheduler/usage/prometheus.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace cellshare {
namespace {

constexpr std::size_t kReplyLimitMib = 64;  // 100,000 series with dcgm-exporter's labels

}  // namespace

Prometheus::Prometheus(PrometheusAccess access, std::chrono::seconds patience)
    : access_(std::move(access)),
      client_(access_.url,
              {.authorities = access_.ca_file.empty() ? "" : read_file(access_.ca_file, 1)},
              patience) {
  authorization();  // so that a wrong path shows at start-up
}

std::string Prometheus::authorization() const {
  if (!access_.token_file.empty()) {
    return http::bearer_authorization(plain_text(read_file(access_.token_file, 1)));
  }
  if (access_.user.empty()) return "";
  return http::basic_authorization(access_.user,
                                   trim(plain_text(read_file(access_.password_file, 1))));
}

std::vector<std::string> Prometheus::query(const std::string& promql, const std::stop_token& stop,
                                           const SeriesSink& sink, std::optional<double> at) const {
  const std::string time = at ? fmt::format("&time={:.3f}", *at) : "";
  const http::Call call{.target = "/api/v1/query?query=" + http::encode(promql) + time,
                        .authorization = authorization(),
                        .reply_limit_mib = kReplyLimitMib};
  const auto reply = access_.relay ? access_.relay(call) : client_.send(call, stop);
  if (reply.status == 401 || reply.status == 403) {
    reject("it answered {}; check --prometheus-token-file or --prometheus-user", reply.status);
  }
  if (!reply.body.starts_with('{')) {
    reject("it answered {} {}; check the URL and its path prefix", reply.status,
           quote(trim(reply.body)));
  }
  JsonParser parser;
  const JsonView answer = parser.parse(reply.body);
  if (!reply.ok()) reject("it refused {}: {}", quote(promql), answer["error"].text());
  if (answer["data"]["resultType"].text() != "vector") {
    reject("{} does not give an instant vector, with a series for each GPU", quote(promql));
  }
  for (const JsonView series : answer["data"]["result"].items()) {
    const auto sample = series["value"].items();
    const auto value = sample.size() == 2 ? parse_real(sample[1].text()) : std::nullopt;
    if (value) sink(series["metric"], *value);
  }
  std::vector<std::string> warnings;
  for (const JsonView warning : answer["warnings"].items()) warnings.push_back(warning.string());
  return warnings;
}

}  // namespace cellshare
