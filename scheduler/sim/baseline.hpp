#pragma once

#include "scheduler/sim/machine.hpp"
#include "scheduler/sim/packer.hpp"

namespace cellshare::sim {

// A policy as a kube-scheduler score plugin has it: a whole number for each node that fits, of
// which the highest wins. Ties go to the first node.
class Baseline : public Packer {
 public:
  explicit Baseline(std::span<const TraceNode> nodes) : machines_(nodes.begin(), nodes.end()) {}

  std::optional<Spot> place(const TracePod& pod) override;
  void remove(const TracePod& pod, const Spot& spot) override;

 protected:
  const std::vector<Machine>& machines() const { return machines_; }

 private:
  // From 0 to 100.
  virtual int score(std::size_t node, const Request& request) = 0;
  virtual std::vector<int> pick_gpus(std::size_t node, const Request& request) = 0;
  virtual void node_changed(std::size_t /*node*/) {}

  std::vector<Machine> machines_;
};

}  // namespace cellshare::sim
