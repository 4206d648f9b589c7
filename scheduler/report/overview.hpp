#pragma once

#include <limits>
#include <map>
#include <string>
#include <vector>

#include "scheduler/engine/shared_engine.hpp"
#include "scheduler/report/overview_conditions.hpp"
#include "scheduler/report/screen.hpp"
#include "scheduler/report/teams.hpp"
#include "scheduler/report/waiting.hpp"

// The cluster as people see it, on the page and in `cellshare status`.
namespace cellshare {

// Whether Prometheus is being read.
enum class Feed { kOff, kUp, kDown };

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
  bool idle = false;
  std::vector<Tenant> tenants;
};

struct NodeView {
  std::shared_ptr<const NodeSpec> spec;
  std::optional<Cause> closed;
  std::vector<GpuView> gpus;
  std::vector<StrandedPod> stranded;
};

// A gang that has members running, but fewer than its minimum.
struct ShortGang {
  std::string ns;
  std::string name;
  int present = 0;
  int minimum = 0;
  std::size_t waiting = 0;
};

// How much of the cluster is in one condition.
struct ConditionTally {
  std::int64_t count = 0;
  std::vector<std::string> first;  // a few of its nodes, gangs or teams, by name
  std::size_t all_names = 0;

  void add(std::int64_t more, const std::string& name);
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
  std::size_t matching_gangs = 0;
  std::size_t node_offset = 0;
  std::optional<Condition> searched;  // what the search's word means
  ByCondition<ConditionTally> tallies;
  std::vector<ShortGang> short_gangs;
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

}  // namespace cellshare
