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
FactSync<Change>::FactSync(Cluster& cluster, kube::Api& api, Source source)
    : cluster_(cluster),
      source_(std::move(source)),
      thread_([this, &api](const std::stop_token& stop) { watch(api, stop); }) {}

template <typename Change>
void FactSync<Change>::watch(kube::Api& api, const std::stop_token& stop) {
  std::optional<kube::Informer> informer;
  std::string watched;
  int last = 0;
  const auto is_awaited = [&] { return source_.listed != nullptr && !*source_.listed; };
  do {
    if (informer && informer->connected()) continue;
    int status = 404;
    for (auto path = source_.paths.begin(); status == 404 && path != source_.paths.end(); ++path) {
      status = probe_collection(api, *path, stop);
      if (status == 403 && last != 403)
        spdlog::warn("{}: we may not list {}", source_.if_forbidden, *path);
      if (status == 200 && (std::exchange(watched, *path) != *path || !informer))
        informer.emplace(api, *path, "", *this);
    }
    if (status == 404) informer.reset();
    if (status == 403 || status == 404) note_listed();
    last = status;
  } while (pause_for(stop, std::chrono::milliseconds(is_awaited() ? 500 : 5000)));
}

template <typename Change>
void FactSync<Change>::note_listed() const {
  if (source_.listed != nullptr) *source_.listed = true;
}

template <typename Change>
void FactSync<Change>::list_begins() {
  for (const auto& [key, change] : known_) unlisted_.insert(key);
}

template <typename Change>
void FactSync<Change>::list_ends(const std::stop_token& /*stop*/) {
  for (const std::string& key : std::exchange(unlisted_, {})) remove(key);
  note_listed();
}

template <typename Change>
void FactSync<Change>::changed(JsonView object) {
  Change change = source_.read(object);
  unlisted_.erase(change.key);
  const auto [known, added] = known_.try_emplace(change.key, change);
  if (added || std::exchange(known->second, change) != change) cluster_.tell(std::move(change));
}

template <typename Change>
void FactSync<Change>::deleted(JsonView object) {
  remove(source_.read(object).key);
}

template <typename Change>
void FactSync<Change>::remove(const std::string& key) {
  known_.erase(key);
  cluster_.tell(Change{key});
}

template class FactSync<event::GroupChanged>;
template class FactSync<event::ClaimChanged>;
template class FactSync<event::QuotaChanged>;
template class FactSync<event::SliceChanged>;

}  // namespace cellshare
