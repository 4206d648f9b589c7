#include <fmt/format.h>

#include <csignal>
#include <list>
#include <thread>

#include "scheduler/doctor/probe_pod.hpp"
#include "scheduler/report/wording.hpp"

namespace cellshare::checks {
namespace {

constexpr auto kPatience = std::chrono::seconds(50);
constexpr std::size_t kMostAtOnce = 25;

volatile std::sig_atomic_t interrupted = 0;

// So that Ctrl-C removes the pods too.
class Interruption {
 public:
  Interruption() : before_(std::signal(SIGINT, [](int) { interrupted = 1; })) {}
  ~Interruption() { std::signal(SIGINT, before_); }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

 private:
  void (*before_)(int);
};

// A pod that had to wait for room could preempt others.
std::vector<std::string> nodes_with_room(const Ledger& ledger, const std::string& only,
                                         Verdicts& found) {
  std::vector<std::string> roomy;
  std::vector<std::string> full;
  for (const NodeId id : ledger.all_nodes()) {
    const Node& node = ledger.node(id);
    if (node.gpus().empty() || (!only.empty() && node.spec()->name != only)) continue;
    const auto is_open = [](const Device& gpu) {
      return gpu.healthy && gpu.taken.leaves(0) && !gpu.exclusive;
    };
    (!node.closed() && std::ranges::any_of(node.gpus(), is_open) ? roomy : full)
        .push_back(node.spec()->name);
  }
  if (roomy.empty() && full.empty()) {
    reject("{} has GPUs that cellshare manages; `cellshare status` lists the nodes",
           only.empty() ? "no node" : "no node named " + quote(only));
  }
  if (!full.empty()) found.push_back(skipped("no GPU can take another pod on " + name_some(full)));
  std::ranges::sort(roomy);
  return roomy;
}

void probe_together(Snapshot& snapshot, std::span<const std::string> nodes, Verdicts& found) {
  std::list<ProbePod> pods;
  for (const std::string& node : nodes)
    pods.emplace_back(snapshot.remote, *snapshot.installation, node);
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!pods.empty()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    if (interrupted != 0) reject("interrupted; the pods are removed");
    const bool last = std::chrono::steady_clock::now() > deadline;
    pods.remove_if([&](ProbePod& pod) {
      const auto finding = pod.look(last);
      if (finding) found.push_back(*finding);
      return finding.has_value();
    });
  }
}

}  // namespace

Verdicts probe(Snapshot& snapshot, const std::string& node) {
  if (!snapshot.installation)
    return {failed("the pod needs the chart's image, and no installed chart was found",
                   "install the chart")};
  Verdicts found;
  const auto nodes = nodes_with_room(snapshot.cluster.engine()->ledger(), node, found);
  const Interruption interruption;
  for (std::size_t first = 0; first < nodes.size(); first += kMostAtOnce)
    probe_together(snapshot,
                   std::span(nodes).subspan(first, std::min(kMostAtOnce, nodes.size() - first)),
                   found);
  return found;
}

}  // namespace cellshare::checks
