#include "scheduler/engine/engine.hpp"

#include <algorithm>

#include "base/overloaded.hpp"
#include "scheduler/actions/adopt.hpp"
#include "scheduler/actions/allocate.hpp"
#include "scheduler/actions/bind.hpp"
#include "scheduler/actions/call.hpp"
#include "scheduler/actions/consolidate.hpp"
#include "scheduler/actions/evacuate.hpp"
#include "scheduler/actions/expire.hpp"
#include "scheduler/actions/gang_life.hpp"
#include "scheduler/actions/idle.hpp"
#include "scheduler/actions/preempt.hpp"
#include "scheduler/actions/reserve.hpp"
#include "scheduler/actions/review.hpp"
#include "scheduler/actions/seats.hpp"
#include "scheduler/engine/intake.hpp"
#include "scheduler/policy/order.hpp"

namespace cellshare {
namespace {

constexpr int kSearchesPerTick = 2;  // for each of preempt and reserve
constexpr int kMostAsksPerTick = 20;

}  // namespace

Engine::Engine() : state_(queue_order()) {}

Cycle Engine::begin(Time now) {
  if (mix_.seen() >= forecast_due_) {
    forecast_ = Forecast(mix_, ledger());
    // Often while one pod changes the picture: in a young mix, and in a small cluster.
    const auto scale = std::min<std::uint64_t>(mix_.seen(), ledger().nodes().size());
    forecast_due_ = mix_.seen() + std::clamp<std::uint64_t>(scale / 8, 1, 256);
  }
  return begin_unplanned(now);
}

Cycle Engine::begin_unplanned(Time now) {
  state_.set_time(now);
  return {state_, rules_, {rules_.policy, forecast_}, now, leading_};
}

void Engine::note_ending(std::string_view uid) {
  const Booking* pod = ledger().booking(uid);
  if (pod != nullptr && is_bound(pod->phase) && !pod->gpus.empty()) mix_.note_departure();
}

void Engine::handle(Event event, Time now) {
  Cycle cycle = begin_unplanned(now);
  const Overloaded handlers{
      [&](event::Configured& each) {
        rules_ = std::move(each.rules);
        state_.configure(rules_.quotas, rules_.teams);
      },
      [&](event::NodeChanged& each) { state_.set_node(std::move(each.spec)); },
      [&](event::NodeRemoved& each) { state_.remove_node(each.name); },
      [&](event::Measured& each) {
        const NodeId id = ledger().find(each.node->name);
        if (ledger().node(id).spec() == each.node)
          state_.measure(id, each.samples, now, *each.settings);
      },
      [&](event::QuotaChanged& each) { state_.set_resource_quota(each.key, each.share); },
      [&](event::SliceChanged& each) { state_.set_slice(each.key, each.node, each.driver); },
      [&](event::ClaimChanged& each) { state_.set_claim(each.key, each.access); },
      [&](event::GroupChanged& each) { state_.set_group(each.key, each.size); },
      [&](event::RequestRecalled& each) { mix_.recall(each.request); },
      [&](event::PodPending& each) {
        const std::string uid = each.pod.ref.uid;
        const bool known = state_.pending(uid) != nullptr;
        take(cycle, std::move(each));
        if (const PendingPod* added = known ? nullptr : state_.pending(uid))
          mix_.learn(added->pod.request);
      },
      [&](event::PodSucceeded& each) {
        note_ending(each.uid);
        take(cycle, each);
      },
      [&](event::PodGone& each) {
        note_ending(each.uid);
        take(cycle, each);
      },
      [&](event::PreemptionEnded& each) {
        end_preemption(cycle, each.preemption, each.evicted, each.protected_uids);
      },
      [&](event::PodsIdle& each) {
        if (leading_) state_.idle_pods = std::move(each.uids);
        state_.note_change();
      },
      [&](event::TermEnded& /*each*/) {
        leading_ = false;
        drop_holds(state_);
      },
      [&](event::TermBegan& /*each*/) {
        leading_ = true;
        restore_reservations(cycle);
        state_.note_change();
      },
      [&](auto& each) { take(cycle, std::move(each)); }};
  std::visit(handlers, event);
  state_.drop_empty_jobs();
}

Effects Engine::tick(Time now) {
  if (now < next_tick()) return {};
  // A change made from here on is followed by another tick.
  ticked_epoch_ = state_.epoch();
  Cycle cycle = leading_ ? begin(now) : begin_unplanned(now);
  expire(cycle);
  if (leading_) {
    for (const auto& [name, gang] : state_.gangs()) {
      tend_seats(cycle, *gang);
      launch(cycle, *gang);
      tend_gang(cycle, *gang);
    }
    tend_moves(cycle);
    adopt(cycle);
    evacuate(cycle);
    evict_idle(cycle);
    review(cycle);
    // One at first, so that they come in order, and more while those asked don't take the room.
    cycle.asks_left = asks_per_tick_;
    allocate(cycle, true);
    asks_per_tick_ = cycle.asks_left > 0 ? 1 : std::min(2 * asks_per_tick_, kMostAsksPerTick);
    cycle.searches_left = kSearchesPerTick;
    preempt(cycle);
    cycle.searches_left = kSearchesPerTick;
    reserve(cycle);
    call_pods(cycle);
    tidy_pods(cycle);
  }
  state_.drop_empty_jobs();
  wake_ = cycle.wake;
  return std::move(cycle.effects);
}

PendingPod& Engine::take_from_verb(Pod pod, Time now) {
  const bool known = state_.pending(pod.ref.uid) != nullptr;
  if (!known) mix_.learn(pod.request);
  PendingPod& kept = take_pending(state_, std::move(pod), now);
  if (!known) kept.reread_at = now + kHoldTime;
  return kept;
}

Shortlist Engine::filter(Pod pod, std::span<const NodeId> candidates, Time now) {
  PendingPod& kept = take_from_verb(std::move(pod), now);
  Cycle cycle = begin(now);
  Shortlist shortlist = cellshare::filter(cycle, kept, candidates);
  state_.drop_empty_jobs();
  return shortlist;
}

std::vector<int> Engine::prioritize(const Pod& pod, std::span<const NodeId> candidates, Time now) {
  Cycle cycle = begin(now);
  return cellshare::prioritize(cycle, pod, candidates);
}

Engine::BindAnswer Engine::bind(Pod pod, std::string_view node, Time now) {
  PendingPod& kept = take_from_verb(std::move(pod), now);
  Cycle cycle = begin(now);
  const auto refusal = cellshare::bind(cycle, kept, node);
  state_.drop_empty_jobs();
  return {refusal, std::move(cycle.effects)};
}

bool Engine::hear_proposals(Pod pod, std::span<const Proposal> proposals, Time now) {
  PendingPod& kept = take_from_verb(std::move(pod), now);
  Cycle cycle = begin(now);
  return cellshare::hear_proposals(cycle, kept, proposals);
}

std::optional<std::vector<PodRef>> Engine::complete_proposal(const Pod& pod,
                                                             const Proposal& proposal,
                                                             const std::set<std::string>& spared,
                                                             Time now) {
  Cycle cycle = begin(now);
  return cellshare::complete_proposal(cycle, pod, proposal, spared);
}

bool Engine::agree_to_proposals(std::string_view uid, Time now) {
  Cycle cycle = begin(now);
  return cellshare::agree_to_proposals(cycle, uid);
}

bool Engine::still_needs(const effect::Preempt& preemption) const {
  const Job* job = state_.job(preemption.job);
  const auto stays = [&](const std::string& uid) { return state_.phase(uid) == Phase::kBound; };
  return job != nullptr && job->preemption == preemption.number &&
         std::ranges::none_of(preemption.counted_on, stays) &&
         std::ranges::all_of(preemption.reservations, [&](const auto& each) {
           return state_.phase(each.first.uid) == Phase::kNominated;
         });
}

Shortage Engine::shortage(std::string_view usual_resource, Time now) {
  Cycle cycle = begin(now);
  return find_shortage(cycle, usual_resource);
}

void Engine::allocate_only(Time now, const Hearsay& hearsay) {
  Cycle cycle = begin(now);
  restore_reservations(cycle);
  for (const auto& [uid, room] : hearsay.reserved) {
    if (PendingPod* pod = state_.pending(uid)) restore_room(cycle, *pod, room, Phase::kReserved);
  }
  review(cycle);
  const auto rest_held_back = [&](Time until) {
    for (const std::string& uid : hearsay.held_back) {
      const PendingPod* pod = state_.pending(uid);
      if (pod != nullptr && pod->job != nullptr) pod->job->rest_until = until;
    }
  };
  rest_held_back(kNever);
  allocate(cycle, true);
  rest_held_back({});
}

Inquiry Engine::inquire(std::string_view uid, Time now) {
  return {state_, begin(now).scoring, uid, now};
}

}  // namespace cellshare
