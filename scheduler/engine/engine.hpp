#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "scheduler/actions/filter.hpp"
#include "scheduler/actions/proposals.hpp"
#include "scheduler/actions/shortage.hpp"
#include "scheduler/engine/events.hpp"
#include "scheduler/engine/inquiry.hpp"

namespace cellshare {

// What the server has said of waiting pods, by UID.
struct Hearsay {
  std::map<std::string, Allocation> reserved;
  std::set<std::string> held_back;  // although there may seem to be room
};

// Decides where and when pods run: events in, effects out. It has no clock, thread or I/O, so the
// server, the simulator and `explain` all run it as it is. Not thread-safe.
class Engine {
 public:
  struct BindAnswer {
    std::optional<Cause> refusal;
    Effects bindings;  // none while the pod waits for the rest of its gang
  };

  Engine();

  const State& state() const { return state_; }
  const Ledger& ledger() const { return state_.ledger(); }
  const Rules& rules() const { return rules_; }

  void handle(Event event, Time now);

  // Runs the actions, for a leader. Call it several times a second, or at next_tick.
  Effects tick(Time now);
  // Until then a tick does nothing, unless an event or a verb comes first.
  Time next_tick() const { return ticked_epoch_ == state_.epoch() ? wake_ : Time{}; }

  // kube-scheduler's verbs. The pod must be valid, and but for prioritize not committed.
  Shortlist filter(Pod pod, std::span<const NodeId> candidates, Time now);
  std::vector<int> prioritize(const Pod& pod, std::span<const NodeId> candidates, Time now);
  BindAnswer bind(Pod pod, std::string_view node, Time now);
  // Preempt takes three steps, with disruption budgets looked up between them: see proposals.hpp.
  bool hear_proposals(Pod pod, std::span<const Proposal> proposals, Time now);
  std::optional<std::vector<PodRef>> complete_proposal(const Pod& pod, const Proposal& proposal,
                                                       const std::set<std::string>& spared,
                                                       Time now);
  bool agree_to_proposals(std::string_view uid, Time now);

  // Whether its pods still wait for that room.
  bool still_needs(const effect::Preempt& preemption) const;

  Shortage shortage(std::string_view usual_resource, Time now);

  // For a copy of the cluster that is only looked at: hands out the free room, and evicts nobody.
  void allocate_only(Time now, const Hearsay& hearsay = {});
  Inquiry inquire(std::string_view uid, Time now);

 private:
  Cycle begin(Time now);
  // For what places no pod, and so can do with the forecast as it is.
  Cycle begin_unplanned(Time now);
  void note_ending(std::string_view uid);
  PendingPod& take_from_verb(Pod pod, Time now);

  Rules rules_;
  State state_;
  bool leading_ = false;
  RequestMix mix_;
  Forecast forecast_;
  std::uint64_t forecast_due_ = 0;  // when the mix has seen this many
  int asks_per_tick_ = 1;
  std::uint64_t ticked_epoch_ = 0;
  Time wake_;
};

}  // namespace cellshare
