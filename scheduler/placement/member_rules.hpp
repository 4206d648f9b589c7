#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "scheduler/state/job.hpp"

namespace cellshare {

// What a job's members forbid each other, by anti-affinity and by spread. It counts those that have
// a place in the ledger, and those that are added. Members are known by their number.
class MemberRules {
 public:
  MemberRules(const Ledger& ledger, const Job& job, std::span<PendingPod* const> members);

  bool empty() const { return terms_.empty(); }
  bool allows(std::size_t member, NodeId id) const;
  // `sign` is -1 to take it away again.
  void add(std::size_t member, NodeId id, int sign = 1);

 private:
  // Numbers the values of one node label.
  struct Topology {
    static constexpr int kNone = -1;

    std::vector<int> domain_of;  // by NodeId
    int domains = 0;
  };
  struct Term {
    const PodTerm* term;
    std::shared_ptr<const Topology> topology;
    std::vector<int> selected;  // pods by domain
    std::vector<int> owners;    // of it as anti-affinity
  };
  struct OwnSpread {
    std::size_t term;
    const Spread* spread;
    std::shared_ptr<const std::vector<int>> eligible;  // domains
    mutable int least = 0;                             // of the pods in any of those
    mutable std::uint64_t counted = 0;
  };
  struct Member {
    std::vector<std::size_t> selected_by;
    std::vector<std::size_t> anti_affinity;
    std::vector<OwnSpread> spreads;
  };

  std::size_t term_for(const PodTerm& term);
  std::vector<int> eligible_domains(const Constraints& pod, const Spread& spread,
                                    const Topology& topology) const;
  void find_selectors(Member& member, const std::string& ns, const Labels& labels) const;
  void count(const Member& member, NodeId id, int sign);

  const Ledger& ledger_;
  std::map<std::string, std::shared_ptr<const Topology>> topologies_;
  std::map<PodTerm, std::size_t> numbers_;
  std::vector<Term> terms_;
  std::vector<Member> members_;
  std::uint64_t changes_ = 1;
};

}  // namespace cellshare
