#include "scheduler/server/sync/group_sync.hpp"

#include <spdlog/spdlog.h>

#include "base/threads.hpp"

namespace cellshare {
namespace {

// 0 without an answer.
int probe_collection(kube::Api& api, const std::string& path, const std::stop_token& stop) {
  try {
    return api.send({.target = path + "?limit=1"}, stop).status;
  } catch (const http::TransportError&) {
    return 0;
  }
}

}  // namespace

GroupSync::GroupSync(Cluster& cluster, const GroupType& type, kube::Api& api)
    : cluster_(cluster),
      type_(type),
      thread_([this, &api](const std::stop_token& stop) { watch(api, stop); }) {}

void GroupSync::watch(kube::Api& api, const std::stop_token& stop) {
  const std::string path = fmt::format("{}/{}", type_.api_root(), type_.resource);
  std::optional<kube::Informer> informer;
  int last = 0;
  do {
    if (informer && informer->connected()) continue;
    const int status = probe_collection(api, path, stop);
    if (status == 403 && last != 403)
      spdlog::warn("gangs that take their size from a {} wait: we may not list {}", type_.kind,
                   path);
    if (status == 200 && !informer) informer.emplace(api, path, "", *this);
    if (status == 404) informer.reset();
    last = status;
  } while (pause_for(stop, std::chrono::seconds(5)));
}

void GroupSync::list_begins() {
  for (const auto& [key, size] : known_) unlisted_.insert(key);
}

void GroupSync::list_ends(const std::stop_token& /*stop*/) {
  for (const std::string& key : std::exchange(unlisted_, {})) remove(key);
}

void GroupSync::changed(JsonView group) {
  event::GroupChanged change = type_.read(group);
  unlisted_.erase(change.key);
  const auto [known, added] = known_.try_emplace(change.key, *change.size);
  if (added || std::exchange(known->second, *change.size) != *change.size)
    cluster_.tell(std::move(change));
}

void GroupSync::deleted(JsonView group) {
  remove(type_.read(group).key);
}

void GroupSync::remove(const std::string& key) {
  known_.erase(key);
  cluster_.tell(event::GroupChanged{key});
}

}  // namespace cellshare
