#include "platform/kube/api.hpp"

#include <spdlog/spdlog.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "platform/kube/exec_plugin.hpp"

namespace cellshare::kube {
namespace {

using std::chrono::seconds;
using WallClock = std::chrono::system_clock;

constexpr auto kRereadFilesEvery = seconds(60);
constexpr auto kCallPatience = seconds(10);
constexpr auto kStreamPatience = seconds(90);

}  // namespace

Api::Api(Access access) : access_(std::move(access)) {
  session_ = open_session();
  spdlog::info("using the API server at {}, from {}", access_.server, access_.source);
  if (access_.tls.skip_verify) spdlog::warn("the kubeconfig turns off TLS verification");
}

std::shared_ptr<const Api::Session> Api::open_session() const {
  Session next{.tls = access_.tls, .renew_at = WallClock::now() + kRereadFilesEvery};
  const auto fill = [](std::string& value, const std::filesystem::path& file) {
    if (value.empty() && !file.empty()) value = read_file(file, 1);
  };
  std::string token = access_.token_file.empty() ? access_.token : "";
  fill(token, access_.token_file);
  fill(next.tls.certificate, access_.certificate_file);
  fill(next.tls.key, access_.key_file);
  if (access_.exec && token.empty()) {
    ExecCredential credential = run_exec_plugin(access_);
    token = std::move(credential.token);
    if (!credential.certificate.empty()) {
      next.tls.certificate = std::move(credential.certificate);
      next.tls.key = std::move(credential.key);
    }
    next.renew_at = credential.expires.value_or(WallClock::time_point::max()) - seconds(10);
  }
  if (!token.empty()) next.authorization = http::bearer_authorization(token);

  const bool same_tls = session_ && session_->tls == next.tls;
  const auto connect = [&](seconds patience) {
    return std::make_shared<const http::Client>(access_.server, next.tls, patience, access_.proxy);
  };
  next.quick = same_tls ? session_->quick : connect(kCallPatience);
  next.patient = same_tls ? session_->patient : connect(kStreamPatience);
  return std::make_shared<const Session>(std::move(next));
}

std::shared_ptr<const Api::Session> Api::session(const Session* rejected) {
  const std::lock_guard lock(mutex_);
  const bool due = session_.get() == rejected || WallClock::now() >= session_->renew_at;
  if (due && std::chrono::steady_clock::now() >= next_attempt_) {
    try {
      session_ = open_session();
    } catch (const InputError& error) {
      spdlog::error("cannot renew the credentials: {}", error.what());
    }
    next_attempt_ = std::chrono::steady_clock::now() + seconds(1);
  }
  return session_;
}

http::Reply Api::call_with(bool patient, http::Call call, const std::stop_token& stop,
                           const http::Client::Sink& sink) {
  const auto attempt = [&](const Session& with) {
    call.authorization = with.authorization;
    return (patient ? with.patient : with.quick)->send(call, stop, sink);
  };
  const auto first = session(nullptr);
  http::Reply reply = attempt(*first);
  if (reply.status != 401) return reply;
  const auto renewed = session(first.get());
  return renewed == first ? reply : attempt(*renewed);
}

http::Reply Api::send(http::Call call, const std::stop_token& stop) {
  return call_with(false, std::move(call), stop, {});
}

http::Reply Api::stream(http::Call call, const std::stop_token& stop,
                        const http::Client::Sink& sink) {
  return call_with(true, std::move(call), stop, sink);
}

std::string describe_failure(const http::Reply& reply) {
  try {
    JsonParser parser;
    return fmt::format("{}: {}", reply.status, parser.parse(reply.body)["message"].text());
  } catch (const InputError&) {
    return fmt::format("{}: {}", reply.status, quote(trim(reply.body)));
  }
}

bool is_status(const http::Reply& reply) {
  try {
    JsonParser parser;
    return parser.parse(reply.body)["kind"].text() == "Status";
  } catch (const InputError&) {
    return false;
  }
}

std::string pod_path(std::string_view space, std::string_view name) {
  return fmt::format("/api/v1/namespaces/{}/pods/{}", http::encode(space), http::encode(name));
}

}  // namespace cellshare::kube
