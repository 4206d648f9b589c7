#include "scheduler/report/why_there.hpp"

#include <fmt/format.h>

#include "scheduler/report/wording.hpp"

namespace cellshare {
namespace {

std::string describe_grant(const Node& node, const GpuGrant& grant) {
  const auto position = node.position_of(grant);
  if (!position) return fmt::format("GPU {} is no longer on the node", device_list({grant}));
  const GpuSpec& gpu = node.spec()->gpus[*position];
  std::vector<std::string> neighbours;
  for (const Booking* pod : node.bookings()) {
    if (!is_reservation(pod->phase) && pod->is_on(*position))
      neighbours.push_back(pod->full_name());
  }
  return fmt::format("GPU {} ({}, cell {}): a share of {}{}, {}", gpu.number(), gpu.device.model,
                     gpu.cell_id, format_milli(grant.share),
                     grant.memory_bytes > 0 ? " and " + format_bytes(grant.memory_bytes) : "",
                     neighbours.empty() ? "alone" : "beside " + name_some(neighbours));
}

void describe_terms(const Allocation& allocation, const Request& wanted, Policy policy,
                    std::vector<std::string>& why) {
  std::map<std::string, std::int64_t> term(allocation.score.begin(), allocation.score.end());
  if (term["heat"] > 0)
    why.push_back(fmt::format("heat: about {}0% of unbooked use, and no cooler place had room",
                              term["heat"]));
  if (wanted.guaranteed())
    why.push_back(
        fmt::format("modelPriority: {}, the highest that had room", term["modelPriority"]));
  if (std::ranges::any_of(wanted.demands, [](const Demand& each) { return each.count > 1; })) {
    why.push_back(
        fmt::format("link: the best-linked free set, with pair scores of {} in all, {} at the "
                    "weakest, across {} NUMA or cell boundaries",
                    term["link"], term["weakestLink"], term["boundaries"]));
  }
  if (wanted.guaranteed() || wanted.total_share() == 0)
    why.push_back(
        fmt::format("contention: the quietest, at a load of {}%", term["contention"] / 10));
  constexpr std::array kAims{"it wastes the least share that later pods could use",
                             "it is the fullest", "it is the emptiest"};
  why.push_back(fmt::format("packing: of the places that were otherwise as good, {} (policy {})",
                            kAims.at(static_cast<int>(policy)), policy_name(policy)));
}

std::string compare_places(const Ledger& ledger, const Placement& own, const Placement& rival) {
  const std::string& name = ledger.node(rival.node).spec()->name;
  const auto ours = own.score.terms();
  const auto theirs = rival.score.terms();
  const auto [mine, other] = std::ranges::mismatch(ours, theirs);
  if (mine == ours.end()) return fmt::format("as the cluster is now, {} would serve as well", name);
  // The packing score has no unit that would tell a reader anything.
  return fmt::format(
      "as the cluster is now, the {} is {}, by {}{}",
      own.score.rank() < rival.score.rank() ? "runner-up" : "better place", name, mine->first,
      mine->first == "packing" ? ""
                               : fmt::format(" ({} against {} here)", other->second, mine->second));
}

}  // namespace

Explanation::Place describe_place(const Inquiry& inquiry, const Pod& pod,
                                  const Allocation& allocation, const NodeSet& candidates) {
  const Ledger& ledger = inquiry.ledger();
  const NodeId id = ledger.find(allocation.node);
  Explanation::Place place{.node = allocation.node, .score = allocation.score};
  const Node& node = ledger.node(id);
  const auto index_of = [&](const GpuGrant& grant) {
    const auto position = node.position_of(grant);
    return position ? node.spec()->gpus[*position].device.index : grant.index;
  };
  for (const GpuGrant& grant : allocation.gpus) {
    place.gpus.push_back(index_of(grant));
    place.why.push_back(describe_grant(node, grant));
  }
  for (const auto& [name, limit, gpus] : allocation.containers) {
    std::vector<int> indices(gpus.size());
    std::ranges::transform(gpus, indices.begin(), index_of);
    place.why.push_back(fmt::format("container {}: a share of {} on GPU {}", name,
                                    format_milli(gpus.empty() ? 0 : gpus.front().share),
                                    fmt::join(indices, ",")));
  }
  if (allocation.gpus.empty() || allocation.score.empty()) return place;
  if (!pod.gang.name.empty()) {
    place.why.push_back(fmt::format(
        "gang: it goes with {}, in the smallest cell that holds the members", pod.gang.name));
    return place;
  }
  describe_terms(allocation, pod.request, pod.request.policy.value_or(inquiry.scoring().policy),
                 place.why);

  NodeSet others = candidates;
  std::erase_if(others,
                [&](NodeId other) { return other == id || !inquiry.reasons(pod, other).empty(); });
  const auto here = inquiry.ranking(pod, NodeSet{id});
  const auto elsewhere = inquiry.ranking(pod, others);
  if (elsewhere.empty()) {
    place.why.emplace_back("as the cluster is now, no other node has room for it");
  } else if (!here.empty()) {
    place.why.push_back(compare_places(ledger, here.front(), elsewhere.front()));
  }
  return place;
}

}  // namespace cellshare
