#pragma once

#include <fmt/format.h>

#include "scheduler/engine/engine.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"
#include "tests/scheduler/nodes.hpp"
#include "tests/support.hpp"
#include "topology/matrix_reader.hpp"

namespace cellshare::testing {

inline NodeSpec linked_node(const std::string& name, std::string_view matrix) {
  const LinkMatrix links = read_matrix(matrix).links;
  NodeSpec spec = gpu_node(name, links.size());
  spec.links = links;
  return spec;
}

using Keys = std::vector<std::pair<std::string, std::string>>;

// Keys without their prefix: pod("a", {{"gpu_request", "0.5"}}). Its containers, in the order that
// they start, are the init container `first`, the sidecar `side`, the init container `second`, and
// `main` and `other`.
inline Pod pod(const std::string& name, const Keys& keys, const Keys& annotations = {}) {
  const auto members = [](const Keys& pairs) {
    std::vector<std::string> items;
    for (const auto& [key, value] : pairs)
      items.push_back(fmt::format(R"("sharedgpu/{}":"{}")", key, value));
    return fmt::format("{{{}}}", fmt::join(items, ","));
  };
  JsonParser parser;
  return read_valid_pod(parser.parse(fmt::format(
      R"({{"metadata":{{"uid":"{0}","name":"{0}","namespace":"default","labels":{1},"annotations":{2}}},"spec":{{
          "initContainers":[{{"name":"first"}},{{"name":"side","restartPolicy":"Always"}},{{"name":"second"}}],
          "containers":[{{"name":"main"}},{{"name":"other"}}]}}}})",
      name, members(keys), members(annotations))));
}

inline Pod pod(const std::string& name, const char* share) {
  return pod(name, {{"gpu_request", share}});
}

// An engine, with a clock and the calls that kube-scheduler would make, one at a time.
struct Bench {
  Engine engine;
  Time now = Time{} + std::chrono::hours(1);
  UsageSettings usage;
  Allocation last;  // that was bound

  Bench() { tell(event::TermBegan{}); }

  void tell(Event event) { engine.handle(std::move(event), now); }
  void add(NodeSpec spec) { tell(event::NodeChanged{std::move(spec)}); }
  void end(const std::string& uid) { tell(event::PodGone{uid}); }
  const Node& node(std::string_view name) const {
    return engine.ledger().node(engine.ledger().find(name));
  }
  NodeSet all_nodes() const { return engine.ledger().all_nodes(); }
  Shortlist filter(const Pod& pending) { return engine.filter(pending, all_nodes(), now); }

  // "n1:0,1" if the pod is bound; otherwise the first node's reason.
  std::string place(const Pod& pending) {
    const Shortlist shortlist = filter(pending);
    if (shortlist.kept.empty()) return std::string(cause_name(shortlist.causes.front()));
    return bind(pending, engine.ledger().node(all_nodes()[shortlist.kept.front()]).spec()->name);
  }

  std::string bind(const Pod& pending, const std::string& name) {
    const auto [refusal, bindings] = engine.bind(pending, name, now);
    if (refusal) return std::string(cause_name(*refusal));
    last = std::get<effect::Bind>(bindings.at(0)).allocation;
    Booking booking = *engine.ledger().booking(pending.ref.uid);
    booking.phase = Phase::kBound;
    tell(event::PodBound{pending.ref.uid, name, booking});
    return name + ':' + indices(last.gpus);
  }

  static std::string indices(const std::vector<GpuGrant>& grants) {
    std::vector<int> numbers;
    numbers.reserve(grants.size());
    for (const GpuGrant& grant : grants) numbers.push_back(grant.index);
    return fmt::format("{}", fmt::join(numbers, ","));
  }

  void measure(std::string_view name, const std::vector<GpuSample>& samples) {
    tell(event::Measured{node(name).spec(), samples, &usage});
  }

  // The pods that a tick has this effect on.
  template <typename Kind = effect::Call>
  std::string due() {
    std::vector<std::string> names;
    for (const Effect& each : engine.tick(now)) {
      if (const Kind* wanted = std::get_if<Kind>(&each)) names.push_back(wanted->pod.name);
    }
    return fmt::format("{}", fmt::join(names, " "));
  }
};

}  // namespace cellshare::testing
