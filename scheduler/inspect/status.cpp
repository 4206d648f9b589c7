#include "scheduler/inspect/status.hpp"

namespace cellshare {

Overview take_status(Snapshot& snapshot) {
  snapshot.fill_queue();
  const std::string& ns = snapshot.options.ns;
  Overview overview = take_overview(snapshot.cluster.shared, {.ns = ns}, snapshot.feed());
  for (const Unplaced& each : snapshot.unplaced) {
    if (!each.pod.problem.empty() ||
        (each.scheduler == snapshot.scheduler_name() && each.other_gate.empty()))
      continue;
    ++overview.totals.waiting;
    if (!ns.empty() && each.pod.ref.ns != ns) continue;
    ++overview.matching_waiting;
    overview.waiting.push_back(view_waiting(each.pod));
    overview.waiting.back().reasons = {
        each.other_gate.empty()
            ? WaitReason{"other_scheduler", "it names the scheduler " + each.scheduler}
            : WaitReason{"other_gate", "it is behind the gate " + each.other_gate}};
  }
  return overview;
}

}  // namespace cellshare
