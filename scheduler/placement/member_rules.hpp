#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "scheduler/state/job.hpp"

namespace cellshare {

// What a job's members forbid each other, by anti-affinity and by spread. It counts those that have
// a place in the ledger and those that are added, and in a spread the pods of other jobs too.
// Members are known by their number.
class MemberRules {
 public:
  MemberRules(const Ledger& ledger, const Job& job, std::span<PendingPod* const> members);

  // Whether the pod counts in a member's spread.
  bool spreads_count(const Booking& pod) const;
  bool empty() const { return terms_.empty(); }
  // A spread may be upset for now, if `to_come` more members could even it out.
  bool allows(std::size_t number, NodeId id, int to_come = 0) const;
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
  struct Field {
    std::vector<int> eligible;   // domains
    std::vector<int> outsiders;  // by domain, the other jobs' pods that the spread counts
  };
  struct OwnSpread {
    std::size_t term;
    const Spread* spread;
    std::shared_ptr<const Field> field;
    mutable int least = 0;  // of the pods in any eligible domain
    mutable std::uint64_t counted = 0;
  };
  struct Member {
    std::vector<std::size_t> selected_by;
    std::vector<std::size_t> anti_affinity;
    std::vector<OwnSpread> spreads;
  };

  std::size_t term_for(const PodTerm& term);
  Field field_of(const PendingPod& member, const Spread& spread, const Topology& topology) const;
  void find_selectors(Member& member, const std::string& ns, const LabelDigest& labels) const;
  void count(const Member& member, NodeId id, int sign);

  const Ledger& ledger_;
  std::map<std::string, std::shared_ptr<const Topology>> topologies_;
  std::map<PodTerm, std::size_t> numbers_;
  std::vector<Term> terms_;
  std::vector<Member> members_;
  std::uint64_t changes_ = 1;
};

}  // namespace cellshare
