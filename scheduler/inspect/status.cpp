#include "scheduler/inspect/status.hpp"

namespace cellshare {

Overview take_status(Snapshot& snapshot) {
  const std::string& ns = snapshot.options.ns;
  snapshot.read_notices(ns);
  snapshot.fill_queue();
  return take_overview(snapshot.cluster.shared, {.ns = ns}, snapshot.feed());
}

}  // namespace cellshare
