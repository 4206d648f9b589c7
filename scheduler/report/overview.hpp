#pragma once

#include <limits>
#include <map>
#include <string>
#include <vector>

#include "scheduler/engine/shared_engine.hpp"
#include "scheduler/report/screen.hpp"
#include "scheduler/report/teams.hpp"

// The cluster as people see it, on the page and in `cellshare status`.
namespace cellshare {

// Whether Prometheus is being read.
enum class Feed { kOff, kUp, kDown };

struct OverviewQuery {
  struct Slice {
    std::size_t offset = 0;
    std::size_t limit = std::numeric_limits<std::size_t>::max();
  };

  std::string search;
  std::string ns;  // if given, other namespaces' pods are counted but not listed
  Slice nodes;
  Slice waiting;
};

struct Tenant {
  std::string ns;
  std::string name;
  Booked booked;
  std::string_view state;                                  // bound, held or reserved
  std::vector<std::pair<std::string, Booked>> containers;  // those with a demand of their own here
};

struct GpuView {
  Booked booked;
  GpuSample sample;
  bool hot = false;
  std::vector<Tenant> tenants;
};

struct NodeView {
  std::shared_ptr<const NodeSpec> spec;
  std::optional<Cause> closed;
  std::vector<GpuView> gpus;
};

struct WaitReason {
  std::string name;
  std::string text;
};

struct WaitingView {
  PodRef pod;
  std::string created;
  std::string gang;
  bool gated = false;
  std::string request;
  std::vector<WaitReason> reasons;
};

struct Overview {
  struct Totals {
    int nodes = 0;
    int gpus = 0;
    int offered_gpus = 0;
    std::int64_t booked_share = 0;
    int pods = 0;
    std::size_t waiting = 0;
  };

  Totals totals;
  Feed feed = Feed::kOff;
  std::size_t matching_nodes = 0;
  std::size_t matching_waiting = 0;
  std::vector<NodeView> nodes;  // by cell, then by name
  std::vector<WaitingView> waiting;
  std::vector<TeamView> teams;
  std::map<std::string, std::vector<std::string>> other_owners;  // their nodes
};

// Takes the engine for one node or one waiting pod at a time, so that placement hardly waits.
Overview take_overview(SharedEngine& shared, const OverviewQuery& query, Feed feed);

void draw_overview(const Overview& overview, Screen& screen);
// As JSON.
std::string write_overview(const Overview& overview);

// Without its reasons.
WaitingView view_waiting(const Pod& pod);
}  // namespace cellshare
