#include "scheduler/server/sync/pod_groups.hpp"

#include <spdlog/spdlog.h>

#include "base/threads.hpp"

namespace cellshare {
namespace {

std::string gang_named_by(JsonView group) {
  return fmt::format("{}/{}", group["metadata"]["namespace"].text(),
                     group["metadata"]["name"].text());
}

// 0 without an answer.
int probe_pod_groups(kube::Api& api, const std::stop_token& stop) {
  try {
    return api.send({.target = std::string(PodGroupSync::kPath) + "?limit=1"}, stop).status;
  } catch (const http::TransportError&) {
    return 0;
  }
}

}  // namespace

void PodGroupSync::watch(kube::Api& api) {
  thread_ = std::jthread([this, &api](const std::stop_token& stop) {
    std::optional<kube::Informer> informer;
    int last = 0;
    do {
      if (informer && informer->connected()) continue;
      const int status = probe_pod_groups(api, stop);
      if (status == 403 && last != 403)
        spdlog::warn("PodGroups are ignored: we may not list podgroups.scheduling.x-k8s.io");
      if (status == 200 && !informer) informer.emplace(api, kPath, "", *this);
      if (status == 404) informer.reset();
      last = status;
    } while (pause_for(stop, std::chrono::seconds(5)));
  });
}

void PodGroupSync::list_ends(const std::stop_token& /*stop*/) {
  for (const std::string& gang : std::exchange(unlisted_, {})) remove(gang);
}

void PodGroupSync::changed(JsonView group) {
  const std::string gang = gang_named_by(group);
  known_.insert(gang);
  unlisted_.erase(gang);
  const auto minimum =
      std::clamp<std::int64_t>(group["spec"]["minMember"].integer().value_or(1), 1, 1'000'000);
  cluster_.tell(event::GroupChanged{gang, static_cast<int>(minimum)});
}

void PodGroupSync::deleted(JsonView group) {
  remove(gang_named_by(group));
}

void PodGroupSync::remove(const std::string& gang) {
  known_.erase(gang);
  cluster_.tell(event::GroupChanged{gang});
}

}  // namespace cellshare
