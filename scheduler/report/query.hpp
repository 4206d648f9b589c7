#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "scheduler/report/overview_conditions.hpp"
#include "scheduler/state/node.hpp"

namespace cellshare {

struct OverviewQuery {
  struct Slice {
    std::size_t offset = 0;
    std::size_t limit = std::numeric_limits<std::size_t>::max();
  };

  std::string search;
  std::string ns;  // if given, other namespaces' pods are counted but not listed
  Slice nodes;
  Slice waiting;
  std::optional<Condition> condition;  // narrows the nodes that the search finds
  std::string node;                    // if it is found, the slice of nodes is the one that has it
};

class Filter {
 public:
  explicit Filter(std::string_view typed) : wanted_(lower(trim(typed))) {}

  bool finds(std::string_view text) const {
    return wanted_.empty() || lower(text).find(wanted_) != std::string::npos;
  }
  bool finds(const std::string& ns, const std::string& name) const {
    return wanted_.empty() || finds(ns + '/' + name);
  }
  bool finds(const Node& node) const {
    const auto on_gpu = [&](const GpuSpec& gpu) {
      return finds(gpu.cell_id) || finds(gpu.device.model) || finds(gpu.device.uuid);
    };
    const auto on_pod = [&](const Booking* pod) {
      return !pod->gpus.empty() && finds(pod->ns, pod->name);
    };
    const auto in_taint = [&](const Taint& taint) { return finds(spell_taint(taint)); };
    return finds(node.spec()->name) || std::ranges::any_of(node.spec()->gpus, on_gpu) ||
           std::ranges::any_of(node.bookings(), on_pod) ||
           std::ranges::any_of(node.spec()->taints, in_taint);
  }

 private:
  std::string wanted_;
};

template <typename Item>
std::span<const Item> slice_of(const std::vector<Item>& all, OverviewQuery::Slice slice) {
  const auto rest = std::span(all).subspan(std::min(slice.offset, all.size()));
  return rest.first(std::min(slice.limit, rest.size()));
}

}  // namespace cellshare
