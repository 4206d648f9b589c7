#include "scheduler/server/sync/leadership.hpp"

#include <spdlog/spdlog.h>

namespace cellshare {

Leadership::Leadership(kube::Api& api, Cluster& cluster, LeaseOptions options)
    : api_(api),
      cluster_(cluster),
      options_(std::move(options)),
      path_(fmt::format("/apis/coordination.k8s.io/v1/namespaces/{}/leases",
                        http::encode(options_.ns))) {
  if (!options_.elect) cluster_.term = 1;
}

void Leadership::start(std::function<void()> begin_term) {
  if (!options_.elect) return;
  spdlog::info("leading while {} holds the Lease {}/{}", options_.host, options_.ns, options_.name);
  begin_term_ = std::move(begin_term);
  informer_.emplace(api_, path_, "metadata.name=" + options_.name, *this);
}

std::string Leadership::tenure_in(JsonView lease) const {
  const std::string_view holder = lease["spec"]["holderIdentity"].text();
  if (!holder.starts_with(options_.host + '_')) return "";
  return fmt::format("{} {} {}", lease["metadata"]["uid"].text(), holder,
                     lease["spec"]["leaseTransitions"].integer().value_or(0));
}

void Leadership::follow(const std::string& tenure) {
  {
    const std::lock_guard lock(tenure_mutex_);
    if (std::exchange(tenure_, tenure) == tenure) return;
    const auto engine = cluster_.engine();
    cluster_.term = tenure.empty() ? 0 : ++terms_;
    engine->handle(event::TermEnded{}, clock_now());
  }
  if (tenure.empty()) return spdlog::info("no longer leading");
  spdlog::info("our kube-scheduler has the Lease; catching up");
  begin_term_();
}

void Leadership::changed(JsonView lease) {
  listed_ = true;
  follow(tenure_in(lease));
}

void Leadership::deleted(JsonView /*lease*/) {
  follow("");
}

void Leadership::list_ends(const std::stop_token& /*stop*/) {
  if (!listed_) follow("");
}

bool Leadership::confirm(std::uint64_t term, const std::stop_token& stop) {
  if (!options_.elect) return true;
  const std::uint64_t ticket = ++asked_;
  const std::lock_guard reading(read_mutex_);
  if (answered_ < ticket) {
    answered_ = asked_;
    read_tenure_.clear();
    try {
      const auto reply = api_.send({.target = path_ + '/' + http::encode(options_.name)}, stop);
      if (reply.ok()) read_tenure_ = tenure_in(JsonParser().parse(reply.body));
    } catch (const std::runtime_error& error) {
      spdlog::warn("cannot read the Lease: {}", error.what());
    }
  }
  const std::lock_guard lock(tenure_mutex_);
  return term == terms_ && !tenure_.empty() && read_tenure_ == tenure_;
}

}  // namespace cellshare
