#include "scheduler/state/state.hpp"

#include <algorithm>

namespace cellshare {
namespace {

template <typename Map>
auto* find_in(Map& map, std::string_view key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

bool is_empty(const Job& job) {
  return job.waiting.empty() && job.bookings.empty() && job.succeeded == 0;
}

bool lacks_verdict(const PendingPod& pod) {
  return pod.pod.constraints.opaque() && !pod.verdict;
}

}  // namespace

void State::set_node(NodeSpec spec) {
  spec = dra_owners_.apply(std::move(spec));
  // The operator goes on to that step without waiting for our pods.
  if (const auto& before = ledger_.node(ledger_.find(spec.name)).spec();
      before && spec.driver_upgrade == DriverUpgrade::kRestarting &&
      before->driver_upgrade == DriverUpgrade::kNeedsGpus)
    spec.driver_upgrade = DriverUpgrade::kNeedsGpus;
  const auto has_failed = [](const GpuSpec& gpu) { return !gpu.device.healthy; };
  if (spec.needs_gpus_free() || std::ranges::any_of(spec.gpus, has_failed)) {
    troubled_nodes.try_emplace(spec.name);
  } else {
    troubled_nodes.erase(spec.name);
  }
  if (spec.unbooked.empty()) {
    adopting_nodes.erase(spec.name);
  } else {
    adopting_nodes.try_emplace(spec.name);
  }
  if (ledger_.set_node(std::move(spec))) note_change();
}

void State::set_slice(const std::string& name, const std::string& node, const std::string& driver) {
  for (const std::string& each : dra_owners_.set_slice(name, node, driver)) {
    if (const auto& spec = ledger_.node(ledger_.find(each)).spec())
      set_node(dra_owners_.take_original(each).value_or(*spec));
  }
}

void State::remove_node(std::string_view name) {
  dra_owners_.take_original(std::string(name));
  troubled_nodes.erase(std::string(name));
  adopting_nodes.erase(std::string(name));
  ledger_.remove_node(name);
  note_change();
}

void State::configure(const Quotas& quotas, const Teams& teams) {
  ledger_.set_teams(teams);
  configured_quotas_ = quotas;
  merge_quotas();
}

void State::set_resource_quota(const std::string& key, std::optional<std::int64_t> share) {
  if (resource_quotas_.erase(key) == 0 && !share) return;
  if (share) resource_quotas_[key] = *share;
  merge_quotas();
}

void State::merge_quotas() {
  Quotas quotas = configured_quotas_;
  for (const auto& [key, share] : resource_quotas_) {
    GpuLimit& limit = quotas[key.substr(0, key.find('/'))].total;
    if (share < limit.weight) limit = {limit.share, limit.bytes, share, key};
  }
  ledger_.set_quotas(quotas);
  note_change();
}

void State::measure(NodeId id, std::span<const GpuSample> samples, Time now,
                    const UsageSettings& settings) {
  ledger_.measure(id, samples, now, settings);
  note_change();
}

Phase State::phase(std::string_view uid) const {
  const Booking* booking = ledger_.booking(uid);
  return booking == nullptr ? Phase::kWaiting : booking->phase;
}

PendingPod* State::pending(std::string_view uid) {
  return find_in(pending_, uid);
}

const PendingPod* State::pending(std::string_view uid) const {
  return find_in(pending_, uid);
}

Job* State::job(std::string_view id) {
  return find_in(jobs_, id);
}

const Job* State::job(std::string_view id) const {
  return find_in(jobs_, id);
}

Job& State::job_for(const std::string& uid, const Gang& gang) {
  const auto [entry, added] = jobs_.try_emplace(gang.name.empty() ? uid : gang.name);
  Job& job = entry->second;
  if (!added) return job;
  job.id = entry->first;
  job.is_gang = !gang.name.empty();
  if (job.is_gang) gangs_[job.id] = &job;
  return job;
}

// Works out again all that follows from the job's members.
void State::refresh(Job& job) {
  note_change();
  // Members that succeeded count, even once deleted, while their controller has any pod left.
  std::erase_if(job.controllers, [&](const auto& each) {
    const auto [live, succeeded, collected] = each.second;
    if (live > 0 || collected < succeeded) return false;
    job.succeeded -= succeeded;
    return true;
  });
  if (job.is_gang && !(job.waiting.empty() && job.bookings.empty())) {
    const Gang& gang = job.waiting.empty() ? job.bookings.begin()->second->traits().gang
                                           : job.waiting.begin()->second->pod.gang;
    job.take_size(gang, find_in(groups_, gang.group.key));
    job.level = gang.level;
  }
  const int surely_present = job.present() - job.count(Phase::kBinding, Phase::kAssumed);
  job.started = job.running() > 0 && (job.started || job.marked_started > 0 ||
                                      (job.minimum > 0 && surely_present >= job.minimum));

  if (const auto listed = queue_.find(job.turn); listed != queue_.end() && listed->second == &job)
    queue_.erase(listed);
  job.turn = order_.of_job(job);
  if (!job.waiting.empty()) queue_[job.turn] = &job;

  if (job.count(Phase::kVacant, Phase::kSeated) > 0) {
    keeping_[job.id] = &job;
  } else {
    keeping_.erase(job.id);
  }
  if (is_empty(job)) emptied_.push_back(job.id);
}

void State::drop_empty_jobs() {
  for (const std::string& id : std::exchange(emptied_, {})) {
    const auto found = jobs_.find(id);
    if (found == jobs_.end() || !is_empty(found->second)) continue;
    gangs_.erase(id);
    jobs_.erase(found);
  }
}

void State::count_controlled(Job& job, const std::string& controller, int live, int succeeded) {
  if (!job.is_gang) return;
  job.controllers[controller].live += live;
  job.controllers[controller].succeeded += succeeded;
  job.succeeded += succeeded;
}

void State::set_waiting(PendingPod& pod, bool waiting) {
  if (pod.job == nullptr || pod.job->waiting.contains(pod.turn) == waiting) return;
  Job& job = *pod.job;
  if (waiting) {
    job.waiting[pod.turn] = &pod;
  } else {
    job.waiting.erase(pod.turn);
  }
  const int sign = waiting ? 1 : -1;
  if (pod.queued) queue_length_ += sign;
  job.waiting_share += std::int64_t{sign} * pod.pod.request.total_share();
  if (lacks_verdict(pod)) job.without_verdict += sign;
  count_controlled(job, pod.pod.controller, sign, 0);
}

PendingPod& State::put(Pod pod, Time now) {
  const auto [entry, added] = pending_.try_emplace(pod.ref.uid);
  PendingPod& kept = entry->second;
  set_waiting(kept, false);
  kept.turn = order_.of_pod(pod, added ? ++heard_ : kept.turn.heard);
  kept.pod = std::move(pod);
  kept.shape = shape_of(kept.pod);
  if (added) kept.since = now;
  if (!kept.pod.problem.empty()) {
    note_change();
    return kept;
  }
  kept.job = &job_for(kept.pod.ref.uid, kept.pod.gang);
  kept.job->ns = kept.pod.ref.ns;
  set_waiting(kept, true);
  refresh(*kept.job);
  return kept;
}

void State::set_queued(PendingPod& pod) {
  if (std::exchange(pod.queued, true) || pod.job == nullptr) return;
  ++queue_length_;
  mark_dirty(*pod.job);
  note_change();
}

void State::set_verdict(PendingPod& pod, std::optional<Verdict> verdict) {
  pod.job->without_verdict -= lacks_verdict(pod) ? 1 : 0;
  pod.verdict = std::move(verdict);
  pod.job->without_verdict += lacks_verdict(pod) ? 1 : 0;
  pod.has_rejections = pod.verdict && std::ranges::count(pod.verdict->rejected, true) > 0;
  note_change();
}

void State::remove_pending(std::string_view uid) {
  const auto found = pending_.find(uid);
  if (found == pending_.end()) return;
  Job* job = found->second.job;
  set_waiting(found->second, false);
  pending_.erase(found);
  if (job == nullptr) return;
  if (job->is_gang) mark_dirty(*job);
  refresh(*job);
}

void State::index(const Booking& booking, int sign) {
  const auto list = [&](auto& map, bool wanted) {
    if (sign < 0) map.erase(*booking.uid);
    if (sign > 0 && wanted) map[*booking.uid] = &booking;
  };
  list(unsettled_, booking.phase != Phase::kBound && booking.phase != Phase::kTerminating);
  if (booking.job == nullptr) return;
  Job& job = *booking.job;
  list(job.bookings, true);
  job.phases[static_cast<int>(booking.phase)] += sign;
  if (!is_committed(booking.phase) || booking.phase == Phase::kTerminating) return;
  count_controlled(job, booking.traits().controller, sign, 0);
  if (booking.ours && is_bound(booking.phase))
    (booking.gang_starting ? job.marked_starting : job.marked_started) += sign;
}

const Booking& State::book(std::string_view uid, Booking booking) {
  PendingPod* pod = pending(uid);
  const Gang& gang = booking.traits().gang;
  const bool has_job = !gang.name.empty() || booking.phase < Phase::kAssumed;
  booking.job = has_job ? &job_for(std::string(uid), gang) : nullptr;
  Job* earlier_job = nullptr;
  if (const Booking* earlier = ledger_.booking(uid)) {
    earlier_job = earlier->job;
    index(*earlier, -1);
  }
  const Booking& kept = ledger_.book(uid, std::move(booking));
  index(kept, 1);
  if (pod != nullptr) set_waiting(*pod, !is_committed(kept.phase));
  if (kept.phase >= Phase::kAssumed) remove_pending(*kept.uid);
  if (earlier_job != nullptr && earlier_job != kept.job) refresh(*earlier_job);
  if (kept.job != nullptr) refresh(*kept.job);
  note_change();
  return kept;
}

void State::set_phase(const Booking& booking, Phase phase, Time deadline) {
  Booking changed = booking;
  changed.phase = phase;
  changed.deadline = deadline;
  book(*booking.uid, std::move(changed));
}

void State::release(std::string_view uid, std::optional<Time> ended) {
  const Booking* booking = ledger_.booking(uid);
  if (booking == nullptr) return;
  Job* job = booking->job;
  PendingPod* pod = pending(uid);
  index(*booking, -1);
  ledger_.release(uid, ended);
  note_change();
  if (pod != nullptr && pod->call == PendingPod::Call::kWanted) pod->call = PendingPod::Call::kNone;
  if (pod != nullptr && pod->queued) set_waiting(*pod, true);
  if (pod != nullptr && !pod->queued) remove_pending(pod->pod.ref.uid);
  if (job == nullptr) return;
  mark_dirty(*job);
  refresh(*job);
}

void State::add_succeeded(const std::string& uid, const Gang& gang, const std::string& controller) {
  if (succeeded_.contains(uid)) return;
  Job& job = job_for(uid, gang);
  succeeded_[uid] = {&job, controller};
  count_controlled(job, controller, 0, 1);
  mark_dirty(job);
  refresh(job);
}

void State::remove_succeeded(std::string_view uid) {
  const auto found = succeeded_.find(uid);
  if (found == succeeded_.end()) return;
  const auto [job, controller] = found->second;
  succeeded_.erase(found);
  ++job->controllers[controller].collected;
  refresh(*job);
}

std::vector<std::string> State::listed_uids() const {
  std::vector<std::string> uids;
  for (const auto& [uid, booking] : ledger_.bookings()) {
    if (is_bound(booking.phase)) uids.push_back(uid);
  }
  for (const auto& [uid, pod] : pending_) {
    if (!is_committed(phase(uid))) uids.push_back(uid);
  }
  for (const auto& [uid, pod] : succeeded_) uids.push_back(uid);
  return uids;
}

void State::set_group(const std::string& key, std::optional<GroupSize> size) {
  if (size) {
    groups_[key] = *size;
  } else {
    groups_.erase(key);
  }
  for (auto each = gangs_.lower_bound(key); each != gangs_.end() && each->first.starts_with(key);
       ++each) {
    Job& job = *each->second;
    const bool lacked_it = job.minimum == 0 && job.no_minimum == Cause::kNoPodGroup;
    mark_dirty(job);
    refresh(job);
    // A controller's pods can reach filter before we hear of it, and were then told the wrong
    // cause.
    for (const auto& [turn, pod] : job.waiting) {
      if (lacked_it && pod->pod.refused && !pod->pod.gated && pod->call == PendingPod::Call::kNone)
        pod->call = PendingPod::Call::kWanted;
    }
  }
}

void State::set_claim(const std::string& key, std::optional<ClaimAccess> access) {
  ledger_.set_claim(key, access);
  note_change();
  const std::string ns = key.substr(0, key.find('/') + 1);
  for (auto each = gangs_.lower_bound(ns); each != gangs_.end() && each->first.starts_with(ns);
       ++each)
    mark_dirty(*each->second);
}

std::vector<Job*> State::queue() const {
  std::vector<Job*> jobs;
  jobs.reserve(queue_.size());
  for (const auto& [turn, job] : queue_) jobs.push_back(job);
  return jobs;
}

bool State::empty() const {
  return ledger_.empty() && dra_owners_.empty() && troubled_nodes.empty() &&
         adopting_nodes.empty() && pending_.empty() && jobs_.empty() && succeeded_.empty() &&
         groups_.empty() && queue_.empty() && gangs_.empty() && keeping_.empty() &&
         unsettled_.empty() && quota_turns.empty() && moves.empty() && queue_length_ == 0;
}

}  // namespace cellshare
