#pragma once

#include <optional>
#include <set>

#include "scheduler/placement/place_job.hpp"

namespace cellshare {

// What a unit would count as under quotas, limits and guarantees, before it has a place.

// All that a charge depends on.
struct GpuKind {
  ModelId model = Grant::kUnknownModel;
  std::int64_t bytes = 0;
  int part = kWholeGpu;

  static GpuKind of(const Grant& grant) { return {grant.model, grant.gpu_bytes, grant.part}; }
  static GpuKind of(const Device& gpu) { return {gpu.model, gpu.memory_bytes, gpu.part}; }
  auto operator<=>(const GpuKind&) const = default;
};

// Those in the cluster that one of the needed members may use, by their model.
std::set<GpuKind> kinds_for(const Ledger& ledger, const Unit& unit);

// Of the needed members, if all their GPUs are of that kind.
Charge charge_on(const Unit& unit, const GpuKind& kind);

// The quota or limit that the needed members together would pass, wherever they went.
std::optional<Reason> allowance_obstacle(const Ledger& ledger, const Unit& unit);

}  // namespace cellshare
