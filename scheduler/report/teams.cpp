#include "scheduler/report/teams.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/quantity.hpp"
#include "base/text.hpp"

namespace cellshare {
namespace {

struct Queue {
  std::int64_t pods = 0;
  bool lacks_room = false;  // one of them is within its quota and limits
};
using Queues = std::map<const Team*, Queue>;

std::string describe_limit(const GpuLimit& limit) {
  std::vector<std::string> parts;
  if (limit.share != GpuLimit::kUnlimited) parts.push_back(format_milli(limit.share));
  if (limit.bytes != GpuLimit::kUnlimited) parts.push_back(format_bytes(limit.bytes));
  return fmt::format("{}", fmt::join(parts, " and "));
}

// "8 and 64Gi, a100: 2".
std::string describe_quota(const Quota& quota) {
  std::vector<std::string> parts;
  if (quota.total.is_stated()) parts.push_back(describe_limit(quota.total));
  for (const auto& [model, part] : quota.models)
    parts.push_back(fmt::format("{}: {}", model, describe_limit(part)));
  return fmt::format("{}", fmt::join(parts, ", "));
}

bool is_within_allowance(const Ledger& ledger, const Pod& pod) {
  const Allowance* allowance = ledger.quotas().find(pod.ref.ns);
  const std::int64_t share = pod.request.total_share();
  const std::pair<ModelId, Charge> asked{Grant::kUnknownModel, {.share = share, .weight = share}};
  return allowance == nullptr || !allowance->obstacle({&asked, 1}, pod.request.host);
}

Queues count_waiting(const State& state) {
  Queues queues;
  for (const auto& [uid, each] : state.pending_pods()) {
    if (!each.queued || each.job == nullptr || is_committed(state.phase(uid))) continue;
    const bool lacks_room = is_within_allowance(state.ledger(), each.pod);
    for (const Team* team = &state.ledger().teams().of(each.pod.ref.ns); team != nullptr;
         team = team->parent) {
      ++queues[team].pods;
      queues[team].lacks_room |= lacks_room;
    }
  }
  return queues;
}

TeamView view_team(const Team& team, const Ledger& ledger, const Queues& queues) {
  const Guarantee& guarantee = team.guarantee;
  const Charge& held = team.running.total();
  Quota promised{guarantee.total};
  for (const auto& [model, part] : guarantee.models) promised.models[ledger.models()[model]] = part;
  const Queue queue = queues.contains(&team) ? queues.at(&team) : Queue{};
  TeamView view{.name = team.name,
                .parent = team.parent == nullptr ? "" : team.parent->name,
                .depth = team.depth,
                .weight = team.weight,
                .guarantee = describe_quota(promised),
                .limit = describe_quota(team.limit),
                .booked = held.weight,
                .borrowed = std::llround(guarantee.borrowed(held, team.running)),
                .below_guarantee = guarantee.is_short(team.running),
                .waiting = queue.pods,
                .lacks_room = queue.lacks_room};
  if (guarantee.in_all.share != GpuLimit::kUnlimited) view.guaranteed_gpus = guarantee.in_all.share;
  return view;
}

void judge_shares(std::vector<TeamView>& teams) {
  // By parent: the most that a child would still borrow for its weight, with one GPU less.
  std::map<std::string_view, std::int64_t> most;
  for (const TeamView& team : teams)
    most[team.parent] = std::max(most[team.parent], (team.borrowed - kWholeGpu) / team.weight);
  for (TeamView& team : teams) {
    team.under = team.lacks_room &&
                 (team.below_guarantee || team.borrowed / team.weight < most[team.parent]);
  }
  const bool any_under = std::ranges::any_of(teams, &TeamView::under);
  for (TeamView& team : teams)
    team.over = !team.under && team.borrowed > 0 && (any_under || !team.guarantee.empty());
}

}  // namespace

std::vector<TeamView> view_teams(const State& state) {
  const Ledger& ledger = state.ledger();
  const Queues queues = count_waiting(state);
  std::vector<TeamView> views;
  for (const Team* team : ledger.teams().listed())
    views.emplace_back(view_team(*team, ledger, queues)).listed = true;
  for (const auto& [name, team] : ledger.teams().unlisted()) {
    if (team.running.total().gpus > 0 || queues.contains(&team))
      views.push_back(view_team(team, ledger, queues));
  }
  if (!ledger.teams().listed().empty()) judge_shares(views);
  return views;
}

void draw_teams(const std::vector<TeamView>& teams, Screen& screen) {
  if (teams.empty() || !teams.front().listed) return;
  std::vector<std::vector<std::string>> rows{
      {"Team", "Guarantee", "Booked", "Borrowed", "Limit", "Weight", "Waiting"}};
  for (const TeamView& team : teams) {
    rows.push_back({std::string(2 * static_cast<std::size_t>(team.depth), ' ') + team.name,
                    team.guarantee.empty() ? "-" : team.guarantee, format_milli(team.booked),
                    format_milli(team.borrowed), team.limit.empty() ? "-" : team.limit,
                    std::to_string(team.weight), std::to_string(team.waiting)});
  }
  screen.line();
  const std::string table = aligned(rows);
  for (const std::string_view line : lines(table)) {
    if (!line.empty()) screen.line(std::string(line));
  }
}

std::vector<std::string> describe_team(const State& state, std::string_view ns) {
  const Ledger& ledger = state.ledger();
  std::vector<std::string> notes;
  if (ledger.teams().listed().empty()) return notes;
  const Queues queues = count_waiting(state);
  for (const Team* team = &ledger.teams().of(ns); team != nullptr; team = team->parent) {
    if (team->is_rest_of_parent) continue;
    const TeamView view = view_team(*team, ledger, queues);
    notes.push_back(fmt::format(
        "{} {} has {}{}; it books {} GPUs, of which {} are borrowed, and has {} waiting",
        notes.empty() ? "its team" : "above that, the team", view.name,
        view.guarantee.empty() ? "no guarantee" : "a guarantee of " + view.guarantee,
        view.limit.empty() ? "" : " and a limit of " + view.limit, format_milli(view.booked),
        format_milli(view.borrowed), counted(view.waiting, "pod")));
  }
  return notes;
}

}  // namespace cellshare
