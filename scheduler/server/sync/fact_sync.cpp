#include "scheduler/server/sync/fact_sync.hpp"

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

template <typename Change>
FactSync<Change>::FactSync(Cluster& cluster, kube::Api& api, std::string path,
                           std::string if_forbidden, std::function<Change(JsonView)> read)
    : cluster_(cluster),
      path_(std::move(path)),
      if_forbidden_(std::move(if_forbidden)),
      read_(std::move(read)),
      thread_([this, &api](const std::stop_token& stop) { watch(api, stop); }) {}

template <typename Change>
void FactSync<Change>::watch(kube::Api& api, const std::stop_token& stop) {
  std::optional<kube::Informer> informer;
  int last = 0;
  do {
    if (informer && informer->connected()) continue;
    const int status = probe_collection(api, path_, stop);
    if (status == 403 && last != 403) spdlog::warn("{}: we may not list {}", if_forbidden_, path_);
    if (status == 200 && !informer) informer.emplace(api, path_, "", *this);
    if (status == 404) informer.reset();
    last = status;
  } while (pause_for(stop, std::chrono::seconds(5)));
}

template <typename Change>
void FactSync<Change>::list_begins() {
  for (const auto& [key, change] : known_) unlisted_.insert(key);
}

template <typename Change>
void FactSync<Change>::list_ends(const std::stop_token& /*stop*/) {
  for (const std::string& key : std::exchange(unlisted_, {})) remove(key);
}

template <typename Change>
void FactSync<Change>::changed(JsonView object) {
  Change change = read_(object);
  unlisted_.erase(change.key);
  const auto [known, added] = known_.try_emplace(change.key, change);
  if (added || std::exchange(known->second, change) != change) cluster_.tell(std::move(change));
}

template <typename Change>
void FactSync<Change>::deleted(JsonView object) {
  remove(read_(object).key);
}

template <typename Change>
void FactSync<Change>::remove(const std::string& key) {
  known_.erase(key);
  cluster_.tell(Change{key});
}

template class FactSync<event::GroupChanged>;
template class FactSync<event::ClaimChanged>;

}  // namespace cellshare
