#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/report/screen.hpp"
#include "scheduler/state/state.hpp"

namespace cellshare {

// One team with those under it. GPUs are in thousandths.
struct TeamView {
  std::string name;
  std::string parent;
  int depth = 0;
  int weight = 1;
  bool listed = false;  // in the config file
  std::optional<std::int64_t> guaranteed_gpus;
  std::string guarantee;  // these two in words; empty if it has none
  std::string limit;
  std::int64_t booked = 0;
  std::int64_t borrowed = 0;
  bool below_guarantee = false;
  std::int64_t waiting = 0;  // pods
  bool lacks_room = false;   // a quota or a limit is not what keeps them all waiting
  // It lacks room, and is below its guarantee or has borrowed less than is its due.
  bool under = false;
  // It borrows beyond its guarantee; or has none, and borrows while another team is under.
  bool over = false;
};

// The config file's, each followed by its children; then the namespaces in no team that have GPUs
// or waiting pods.
std::vector<TeamView> view_teams(const State& state);

// Nothing unless the config file has teams.
void draw_teams(const std::vector<TeamView>& teams, Screen& screen);

// How the namespace's team stands, and each above it. Empty unless the config file has teams.
std::vector<std::string> describe_team(const State& state, std::string_view ns);

}  // namespace cellshare
