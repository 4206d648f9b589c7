#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "platform/http/client.hpp"

namespace cellshare {

struct PrometheusAccess {
  std::string url;
  std::string token_file;
  std::string user;
  std::string password_file;
  std::string ca_file;
  std::function<http::Reply(http::Call)> relay;  // if set, carries the calls in place of the URL
};

// Instant queries to one Prometheus.
class Prometheus {
 public:
  using SeriesSink = std::function<void(JsonView labels, double value)>;

  // Throws InputError.
  explicit Prometheus(PrometheusAccess access,
                      std::chrono::seconds patience = std::chrono::seconds(10));

  // Throws InputError if the query is refused, and http::TransportError if no answer comes.
  // `at` is a Unix time, in place of now. Returns the answer's warnings, as of partial data.
  std::vector<std::string> query(const std::string& promql, const std::stop_token& stop,
                                 const SeriesSink& sink,
                                 std::optional<double> at = std::nullopt) const;

 private:
  // Read for each query, since secrets rotate.
  std::string authorization() const;

  PrometheusAccess access_;
  http::Client client_;
};

}  // namespace cellshare
