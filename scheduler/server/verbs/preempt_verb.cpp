#include "scheduler/server/verbs/preempt_verb.hpp"

#include <spdlog/spdlog.h>

#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "scheduler/kubernetes/evictions.hpp"

namespace cellshare {
namespace {

std::vector<Proposal> read_proposals(JsonView call) {
  JsonView by_node = call.field("NodeNameToMetaVictims");
  if (!by_node) by_node = call.field("NodeNameToVictims");
  if (!by_node.is_object())
    reject("the request has neither NodeNameToMetaVictims nor NodeNameToVictims");
  std::vector<Proposal> proposals;
  for (const auto& [node, listed] : by_node.members()) {
    Proposal& proposal = proposals.emplace_back(
        Proposal{std::string(node), {}, listed.field("NumPDBViolations").integer().value_or(0)});
    for (const JsonView victim : listed.field("Pods").items()) {
      proposal.victims.push_back(
          (victim["metadata"] ? victim["metadata"] : victim).field("UID").string());
    }
  }
  return proposals;
}

std::string write_proposals(const std::vector<Proposal>& proposals) {
  OrderedJson nodes = OrderedJson::object();
  for (const Proposal& proposal : proposals) {
    OrderedJson victims = OrderedJson::array();
    for (const std::string& uid : proposal.victims) victims.push_back({{"UID", uid}});
    nodes[proposal.node] = {{"Pods", victims}, {"NumPDBViolations", proposal.budget_violations}};
  }
  return dump_json({{"NodeNameToMetaVictims", nodes}});
}

}  // namespace

bool PreemptVerb::complete(const Pod& pod, Proposal& proposal, int& lookups_left) {
  std::set<std::string> spared;
  while (true) {
    std::optional<std::vector<PodRef>> more;
    std::vector<PodRef> going;
    std::vector<std::string> on_this_node;  // the engine sees to a gang's members elsewhere
    {
      const auto engine = cluster_.engine();
      const Ledger& ledger = engine->ledger();
      more = engine->complete_proposal(pod, proposal, spared, clock_now());
      if (!more || more->empty()) return more.has_value();
      for (const std::string& uid : proposal.victims) {
        if (const Booking* booking = ledger.booking(uid)) going.push_back(booking->ref());
      }
      for (const PodRef& victim : *more) {
        if (ledger.booking(victim.uid)->node == ledger.find(proposal.node))
          on_this_node.push_back(victim.uid);
      }
    }
    if (--lookups_left < 0) return false;
    const auto blocked = protected_among(api_, *more, stop_.get_token(), going);
    if (blocked.empty()) {
      proposal.victims.insert(proposal.victims.end(), on_this_node.begin(), on_this_node.end());
      return true;
    }
    spared.insert(blocked.begin(), blocked.end());
  }
}

std::vector<Proposal> PreemptVerb::complete_all(const Pod& pod, std::vector<Proposal> proposals) {
  int lookups_left = 20;  // kube-scheduler waits meanwhile, and proposes up to hundreds of nodes
  std::vector<Proposal> kept;
  try {
    for (Proposal& proposal : proposals) {
      if (complete(pod, proposal, lookups_left)) kept.push_back(std::move(proposal));
    }
  } catch (const std::runtime_error& error) {
    spdlog::warn("cannot preempt for {}: {}", pod.ref.full_name(), error.what());
  }
  if (!kept.empty() && !cluster_.engine()->agree_to_proposals(pod.ref.uid, clock_now()))
    kept.clear();
  return kept;
}

void PreemptVerb::answer(Pod pod, JsonView call, const http::Responder& respond) {
  std::vector<Proposal> proposals = read_proposals(call);
  const auto reply = [&metrics = metrics_, respond,
                      began = clock_now()](const std::vector<Proposal>& kept) {
    metrics.time_verb("preempt", clock_now() - began);
    respond({.body = write_proposals(kept)});
  };
  const auto is_left_to_it = [&] {
    const auto engine = cluster_.engine();
    return !is_committed(engine->state().phase(pod.ref.uid)) &&
           engine->hear_proposals(pod, proposals, clock_now());
  };
  if (!pod.problem.empty() || !cluster_.leads() || !is_left_to_it()) return reply({});
  pool_.submit([this, reply, pod = std::move(pod), proposals = std::move(proposals)] {
    reply(complete_all(pod, proposals));
  });
}

}  // namespace cellshare
