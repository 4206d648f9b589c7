#include "scheduler/policy/order.hpp"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <unordered_map>

#include "topology/model.hpp"

namespace cellshare {
namespace {

constexpr double kClearlyLess = 0.9;

Turn turn_of_pod(const Pod& pod, std::uint64_t heard) {
  return {{-std::int64_t{pod.priority}, 1, -pod.request.priority}, pod.created, heard};
}

Turn turn_of_job(const Job& job) {
  // Only the places of lost members are then at stake.
  if (job.waiting.empty())
    return {{job.bookings.empty() ? 0 : -std::int64_t{job.bookings.begin()->second->priority}}};
  Turn turn = job.waiting.begin()->first;
  // Its bound members idle their GPUs meanwhile.
  if ((job.started || job.marked_starting > 0) && job.present() < job.minimum) turn.ranks[1] = 0;
  return turn;
}

// Whether the guarantee has room for so much more of one of these models.
bool has_room_in(const Ledger& ledger, const Team& team, std::span<const std::string> models,
                 std::int64_t share) {
  for (ModelId model = 0; model < ledger.models().size(); ++model) {
    if (!allows_model(models, ledger.models()[model])) continue;
    Holding held = team.held();
    if (team.guarantee.is_met(held, model)) continue;
    held.add(model, {.share = share, .weight = share});
    if (team.guarantee.covers(held, model)) return true;
  }
  return false;
}

// `imagined` counts as held too.
Due due_of(const Ledger& ledger, const Team& team, const Job& job, std::int64_t imagined = 0) {
  Charge held{.share = imagined, .weight = imagined};
  held.add(team.running.total());
  held.add(team.unsettled.total());
  Charge with_job{.share = job.needed_share(), .weight = job.needed_share()};
  with_job.add(held);
  const Guarantee& guarantee = team.guarantee;
  std::span<const std::string> models;
  if (!guarantee.models.empty() && !job.waiting.empty())
    models = job.waiting.begin()->second->pod.request.models;
  if (models.empty() ? guarantee.fullness(held) < 1 && guarantee.fullness(with_job) <= 1
                     : has_room_in(ledger, team, models, imagined + job.needed_share()))
    return {false, guarantee.fullness(held)};
  const double lately = team.borrowed_lately(ledger.teams().now());
  return {true, (guarantee.borrowed(held, team.running) + lately) / team.weight};
}

}  // namespace

State::Order queue_order() {
  return {turn_of_pod, turn_of_job};
}

bool are_rivals(const Ledger& ledger, const Job& job, const Job& other) {
  return job.ns != other.ns && !job.waiting.empty() && !other.waiting.empty() &&
         !job.turn.outranks(other.turn) && !other.turn.outranks(job.turn) &&
         &ledger.teams().of(job.ns) != &ledger.teams().of(other.ns);
}

bool goes_before(const Ledger& ledger, const Job& job, const Job& other) {
  if (!are_rivals(ledger, job, other)) return job.turn < other.turn;
  const TeamBook& teams = ledger.teams();
  const auto [ours, theirs] = branches_of(teams.of(job.ns), teams.of(other.ns));
  const Due first = due_of(ledger, *ours, job);
  const Due second = due_of(ledger, *theirs, other);
  if (first.borrows != second.borrows) return second.borrows;
  if (!job.turn.is_level_with(other.turn)) return job.turn < other.turn;
  // Otherwise a stream of small pods from a modest team would starve a large job.
  if (other.reservations_made > 1 && other.needed_share() > job.needed_share()) return false;
  return first.level < kClearlyLess * second.level;
}

bool FairQueue::Line::goes_after(const Line& other) const {
  const Turn& own = jobs.back()->turn;
  const Turn& theirs = other.jobs.back()->turn;
  if (!own.is_level_with(theirs)) return own > theirs;
  return std::tie(dues, own.created, own.heard) >
         std::tie(other.dues, theirs.created, theirs.heard);
}

FairQueue::FairQueue(const State& state) : state_(state) {
  std::unordered_map<const Team*, std::size_t> positions;
  const std::vector<Job*> jobs = state.queue();
  const Job* last = nullptr;
  std::size_t position = 0;
  for (Job* job : std::views::reverse(jobs)) {
    if (last == nullptr || job->ns != last->ns) {
      const Team* team = &state.ledger().teams().of(job->ns);
      position = positions.try_emplace(team, lines_.size()).first->second;
      if (position == lines_.size()) lines_.push_back({team});
    }
    lines_[position].jobs.push_back(job);
    last = job;
  }
}

void FairQueue::rank(Line& line) {
  line.dues.resize(line.team->depth + 1);
  for (const Team* team = line.team; team != nullptr; team = team->parent) {
    const auto imagined = imagined_.find(team);
    line.dues[team->depth] = due_of(state_.ledger(), *team, *line.jobs.back(),
                                    imagined == imagined_.end() ? 0 : imagined->second);
  }
}

// The line that gave the last job stays at the back, outside the heap, until it is ranked again.
Job* FairQueue::next() {
  const auto order = std::mem_fn(&Line::goes_after);
  bool moved_on = epoch_ != 0;
  if (moved_on && !lines_.empty() && lines_.back().jobs.empty()) {
    lines_.pop_back();
    moved_on = false;
  }
  if (lines_.empty()) return nullptr;
  const bool changed = std::exchange(epoch_, state_.epoch()) != state_.epoch();
  if (lines_.size() > 1) {
    if (changed) {
      for (Line& line : lines_) rank(line);
      std::ranges::make_heap(lines_, order);
    } else if (moved_on) {
      rank(lines_.back());
      std::ranges::push_heap(lines_, order);
    }
    std::ranges::pop_heap(lines_, order);
  }
  Job* job = lines_.back().jobs.back();
  lines_.back().jobs.pop_back();
  return job;
}

std::vector<Job*> FairQueue::forecast(const State& state) {
  std::vector<Job*> jobs;
  FairQueue queue(state);
  while (Job* job = queue.next()) {
    jobs.push_back(job);
    for (const Team* team = queue.lines_.back().team; team != nullptr; team = team->parent)
      queue.imagined_[team] += job->needed_share();
  }
  return jobs;
}

}  // namespace cellshare
