#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "platform/http/client.hpp"
#include "platform/kube/kubeconfig.hpp"

namespace cellshare::kube {

// Calls to the API server, with credentials kept current. Thread-safe.
class Api {
 public:
  // Throws InputError if the credentials cannot be had.
  explicit Api(Access access);

  // Each throws http::TransportError. `stream` sits through a quiet watch or a slow list.
  http::Reply send(http::Call call, const std::stop_token& stop = {});
  http::Reply stream(http::Call call, const std::stop_token& stop, const http::Client::Sink& sink);

 private:
  struct Session {
    std::string authorization;
    http::TlsOptions tls;
    std::shared_ptr<const http::Client> quick;
    std::shared_ptr<const http::Client> patient;
    std::chrono::system_clock::time_point renew_at;
  };

  std::shared_ptr<const Session> open_session() const;
  std::shared_ptr<const Session> session(const Session* rejected);
  http::Reply call_with(bool patient, http::Call call, const std::stop_token& stop,
                        const http::Client::Sink& sink);

  const Access access_;
  std::mutex mutex_;
  std::shared_ptr<const Session> session_;
  std::chrono::steady_clock::time_point next_attempt_;
};

// "403: pods is forbidden: ...", from a failed reply.
std::string describe_failure(const http::Reply& reply);

// Whether the body is a Status object, as the API server's own refusals are.
bool is_status(const http::Reply& reply);

// "/api/v1/namespaces/SPACE/pods/NAME"
std::string pod_path(std::string_view space, std::string_view name);

}  // namespace cellshare::kube
