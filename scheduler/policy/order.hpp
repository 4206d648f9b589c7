#pragma once

#include <map>
#include <vector>

#include "scheduler/state/state.hpp"

namespace cellshare {

// Who goes next: by Kubernetes priority, then gangs that lack some of their members, then by team,
// and within a team by sharedgpu/priority and age. The turns have all of that but the teams.
State::Order queue_order();

// How far a team is from its fair share, beside those with the same parent. Lower goes first.
struct Due {
  bool borrows = false;  // the job would take it past its guarantee
  double level = 0;      // then what it borrows, now and lately, by weight; else the part it has

  auto operator<=>(const Due&) const = default;
};

// Whether the first job may take the room or the quota that is kept for the second. Between teams
// it must be clearly more due, or two that are about level would undo each other's reservations.
bool goes_before(const Ledger& ledger, const Job& job, const Job& other);
// Whether they are of one priority, and of two teams.
bool are_rivals(const Ledger& ledger, const Job& job, const Job& other);

// Gives out the waiting jobs in order. The teams are ranked again whenever the state has changed,
// so that room which comes free at once is shared out.
class FairQueue {
 public:
  explicit FairQueue(const State& state);

  // Null at the end.
  Job* next();
  // All of them, as if each got its GPUs in turn.
  static std::vector<Job*> forecast(const State& state);

 private:
  // One team's jobs.
  struct Line {
    const Team* team = nullptr;
    std::vector<Job*> jobs;  // the last is next
    std::vector<Due> dues;   // from the top of the tree down

    bool goes_after(const Line& other) const;
  };

  void rank(Line& line);

  const State& state_;
  std::uint64_t epoch_ = 0;
  std::vector<Line> lines_;  // a heap
  std::map<const Team*, std::int64_t> imagined_;
};

}  // namespace cellshare
