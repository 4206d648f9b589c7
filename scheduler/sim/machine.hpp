#pragma once

#include <compare>

#include "scheduler/sim/trace.hpp"

namespace cellshare::sim {

struct FreeGpu {
  int share = kWholeGpu;
  std::int64_t bytes = 0;

  auto operator<=>(const FreeGpu&) const = default;
};

// What is free on one node, kept apart from the engine's ledger so that baselines owe it nothing.
class Machine {
 public:
  explicit Machine(const TraceNode& node);

  const std::string& model() const { return model_; }  // its key
  std::int64_t gpu_bytes() const { return gpu_bytes_; }
  const Resources& free_host() const { return free_host_; }
  const std::vector<FreeGpu>& gpus() const { return gpus_; }
  int free_share() const { return free_share_; }

  bool has_model_among(const std::vector<std::string>& models) const;
  bool takes(int gpu, const Demand& wanted) const;
  bool fits(const Request& request) const;
  // The fullest GPUs that take the request, which must fit; of equal ones, the first.
  std::vector<int> fullest_gpus(const Demand& wanted) const;

  void add(const Request& request, std::span<const int> gpus) { book(request, gpus, 1); }
  void remove(const Request& request, std::span<const int> gpus) { book(request, gpus, -1); }

 private:
  void book(const Request& request, std::span<const int> gpus, int sign);

  std::string model_;
  std::int64_t gpu_bytes_;
  Resources free_host_;
  std::vector<FreeGpu> gpus_;
  int free_share_;
};

}  // namespace cellshare::sim
