#pragma once

#include <optional>
#include <unordered_set>

#include "scheduler/actions/effects.hpp"
#include "scheduler/placement/place_job.hpp"

namespace cellshare {

// One call of the engine, as its actions see it.
struct Cycle {
  State& state;
  const Rules& rules;
  Scoring scoring;
  Time now;
  bool leading = false;
  Effects effects;
  Time wake = kNever;  // the first deadline that has yet to come
  // Only a tick does these, and only so many.
  int asks_left = 0;
  int searches_left = 0;

  // Every deadline is tested here, so that the engine knows how long it can sleep.
  bool due(Time deadline) {
    if (now < deadline) wake = std::min(wake, deadline);
    return now >= deadline;
  }
  // Work is left for the next tick.
  void postpone() { wake = now; }

  Search search(Evidence evidence, const Displacement* displacement = nullptr) const {
    return {.scoring = scoring, .now = now, .evidence = evidence, .displacement = displacement};
  }
};

// What the unit's members have booked, and the places of their job's lost members.
void set_aside_own(Trial& trial, const Unit& unit);
// The reservations of later jobs, up to that phase. Room that was cleared for a job stays its own
// against all but a higher priority, and against any that has since begun to wait for pods to end.
void set_aside_later(Trial& trial, const State& state, const Job& job,
                     Phase last = Phase::kOffered);
// place_job, with those set aside. It takes cleared room only if nothing else will do, since the
// job that loses it must evict again.
Plan place_before_later(Statement& statement, const State& state, const Unit& unit,
                        const Search& search, Phase last = Phase::kOffered);
// Those of all jobs.
void set_aside_reservations(Trial& trial, const State& state);

// Whether the job should take the very GPUs that were cleared for it, although others may be
// better. On another model its team would still be owed this one, and would evict again.
bool keeps_cleared_gpus(const Ledger& ledger, const Job& job);

// How long to leave a job alone after work that grows with its size.
inline std::chrono::microseconds pause_for_size(std::size_t members) {
  constexpr std::size_t kSmall = 16;
  return std::chrono::microseconds(members > kSmall ? 250 * members : 0);
}

// Equal for units that would fare alike in one pass; nothing for one that is unlike any other.
std::optional<std::size_t> kind_of(const Unit& unit);

// Whether it is time to search for room again.
bool may_search(Cycle& cycle, const Backoff& backoff);
// `in_vain` lengthens the wait. Unless `timed`, the next search also waits for a change.
void note_search(Cycle& cycle, Backoff& backoff, bool in_vain, bool timed = false);

}  // namespace cellshare
