#include "scheduler/server/effects/wait_notices.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "base/threads.hpp"
#include "scheduler/report/causes.hpp"
#include "scheduler/report/waiting.hpp"

namespace cellshare {
namespace {

constexpr const char* kNoticeKey = "cellshare.sharedgpu/diagnosis";

constexpr auto kNoticeRound = std::chrono::milliseconds(500);
constexpr int kNoticesPerRound = 5;
constexpr std::size_t kLooksPerRound = 200;
constexpr auto kEngineTimePerRound = std::chrono::milliseconds(10);
constexpr int kRestPerEngineTime = 50;
// Most waits are over by then.
constexpr auto kFirstNoticeAfter = std::chrono::seconds(1);
constexpr auto kLookAgainAfter = std::chrono::seconds(2);
constexpr auto kTryAgainAfter = std::chrono::seconds(30);
// The API server drops an event after an hour.
constexpr auto kRenewNoticeAfter = std::chrono::minutes(40);

std::optional<NodeId> reserved_node(const PendingPod& pod, const State& state) {
  const bool is_reserved = pod.job != nullptr && pod.job->count(Phase::kReserved) > 0 &&
                           state.phase(pod.pod.ref.uid) == Phase::kReserved;
  return is_reserved ? std::optional(pod.placement.node) : std::nullopt;
}

// As a pod's record, so that `explain` and `status` can keep the same room. Empty if it has none.
std::string write_reservation(const PendingPod* pod, const State& state) {
  if (pod == nullptr || !reserved_node(*pod, state) || !placement_stands(state.ledger(), *pod))
    return "";
  return write_allocation(
      allocation_of(pod->pod, state.ledger().node(pod->placement.node), pod->placement));
}

}  // namespace

WaitNotices::WaitNotices(kube::Api& api, Cluster& cluster)
    : cluster_(cluster),
      pods_(api, cluster),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void WaitNotices::run(const std::stop_token& stop) {
  for (auto rest = kNoticeRound; pause_for(stop, rest);) {
    if (!cluster_.leads()) {
      records_.clear();
      continue;
    }
    rest = std::max(kNoticeRound, std::chrono::ceil<std::chrono::milliseconds>(tell_some(stop) *
                                                                               kRestPerEngineTime));
  }
}

// Those that have been told nothing go first, and then the longest overdue.
std::vector<WaitNotices::Due> WaitNotices::take_due() {
  struct Candidate {
    const PodRef* pod;
    std::uint64_t heard;
    Record* record;
  };
  std::vector<Candidate> candidates;
  const auto engine = cluster_.engine();
  const Time now = clock_now();
  ++round_;
  const auto consider = [&](const PodRef& pod, std::uint64_t heard,
                            std::optional<NodeId> reserved_on) {
    Record& record = records_.try_emplace(pod.uid, Record{now + kFirstNoticeAfter}).first->second;
    record.round = round_;
    if (std::exchange(record.reserved_on, reserved_on) != reserved_on && record.writes > 0)
      record.look_at = std::min(record.look_at, now);
    if (record.look_at <= now) candidates.push_back({&pod, heard, &record});
  };
  for (const auto& [uid, each] : engine->state().pending_pods()) {
    if (each.queued || each.job == nullptr)
      consider(each.pod.ref, each.turn.heard, reserved_node(each, engine->state()));
  }
  for (const auto& [uid, each] : engine.sidelines().diverted) {
    if (is_diverted(engine->state(), uid)) consider(each.pod.ref, 0, std::nullopt);
  }
  const auto count = static_cast<std::ptrdiff_t>(std::min(candidates.size(), kLooksPerRound));
  std::ranges::partial_sort(candidates, candidates.begin() + count, {}, [](const Candidate& each) {
    return std::tuple(each.record->writes > 0, each.record->look_at, each.heard);
  });
  std::vector<Due> due;
  due.reserve(count);
  for (const auto& [pod, heard, record] : std::span(candidates).first(count))
    due.push_back({*pod, heard, record});
  return due;
}

Time::duration WaitNotices::tell_some(const std::stop_token& stop) {
  const std::vector<Due> due = take_due();
  std::erase_if(records_, [&](const auto& each) { return each.second.round != round_; });
  WaitFinder finder(Audience::kNamespace);
  Time::duration held{};
  int writes_left = kNoticesPerRound;
  for (const auto& [pod, heard, record] : due) {
    if (writes_left == 0 || held > kEngineTimePerRound || !cluster_.leads()) break;
    std::optional<WaitFinder::Finding> found;
    std::string reserved;
    {
      const auto engine = cluster_.engine();
      found = finder.find(engine, pod.uid);
      reserved = write_reservation(engine->state().pending(pod.uid), engine->state());
      held += clock_now() - cluster_.shared.held_since();
    }
    const Time now = clock_now();
    record->look_at = now + kLookAgainAfter;
    if (!found) continue;
    const auto& [reason, cause, remedies] = found->diagnosis;
    // It is about to be bound, and needs a write only to correct an earlier one.
    if (reason == wait_reason::kItsTurn && record->writes == 0) continue;
    const std::string data = dump_json({{"reason", reason},
                                        {"cause", cause},
                                        {"remedies", remedies},
                                        {"heard", heard},
                                        {"reserved", reserved}});
    const std::size_t hash = std::hash<std::string>{}(data);
    if (record->writes > 0 && hash == record->hash && now < record->written + kRenewNoticeAfter)
      continue;
    --writes_left;
    if (!pods_.replace_event(pod, WaitNotice::kReason, in_one_text(found->diagnosis),
                             {kNoticeKey, data}, stop)) {
      record->look_at = now + kTryAgainAfter;
      continue;
    }
    // In a busy cluster the figures never stand still, so a pod is told ever more rarely.
    *record = {now + kLookAgainAfter * (1 << std::min(record->writes, 5)),
               now,
               hash,
               record->writes + 1,
               record->reserved_on,
               round_};
  }
  return held;
}

std::optional<WaitNotice> read_wait_notice(JsonView event) try {
  JsonParser parser;
  const JsonView data = parser.parse(event["metadata"]["annotations"][kNoticeKey].text());
  WaitNotice notice{{data["reason"].string(), data["cause"].string()},
                    static_cast<std::uint64_t>(data["heard"].integer().value_or(0))};
  for (const JsonView remedy : data["remedies"].items())
    notice.diagnosis.remedies.push_back(remedy.string());
  if (const std::string_view room = data["reserved"].text(); !room.empty())
    notice.reserved = read_allocation(room);
  if (notice.diagnosis.cause.empty()) return std::nullopt;
  return notice;
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace cellshare
