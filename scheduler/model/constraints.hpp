#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/model/labels.hpp"

namespace cellshare {

struct Taint {
  std::string key;
  std::string value;
  std::string effect;

  bool operator==(const Taint&) const = default;
};

struct Toleration {
  std::string key;                   // empty for any
  std::optional<std::string> value;  // nothing for any
  std::string effect;                // empty for any

  bool tolerates(const Taint& taint) const {
    return (key.empty() || key == taint.key) && (effect.empty() || effect == taint.effect) &&
           (!value || *value == taint.value);
  }
  bool operator==(const Toleration&) const = default;
};

struct NodeTerm {
  Selector labels;
  Selector name;

  bool operator==(const NodeTerm&) const = default;
};

struct HostPort {
  int number = 0;
  std::string protocol;
  std::string address;  // empty for all of the node's

  bool conflicts(const HostPort& other) const {
    return number == other.number && protocol == other.protocol &&
           (address.empty() || other.address.empty() || address == other.address);
  }
  bool operator==(const HostPort&) const = default;
};

// Some pods, counted by the value of one node label.
struct PodTerm {
  Selector selector;
  std::vector<std::string> namespaces;  // empty for any
  std::string topology_key;

  template <typename AnyLabels>
  bool selects(const std::string& ns, const AnyLabels& labels) const {
    return (namespaces.empty() || std::ranges::count(namespaces, ns) > 0) &&
           cellshare::selects(selector, labels);
  }
  auto operator<=>(const PodTerm&) const = default;
};

struct Spread {
  PodTerm term;
  int max_skew = 1;
  int min_domains = 1;
  bool honors_affinity = true;
  bool honors_taints = false;

  bool operator==(const Spread&) const = default;
};

// Who may mount a PersistentVolumeClaim at one time, if not everybody.
enum class ClaimAccess : std::uint8_t { kOneNode, kOnePod };

// What a pod's spec requires of its node and its neighbours, resources aside.
struct Constraints {
  Selector node_selector;
  std::optional<std::vector<NodeTerm>> node_affinity;  // one of them must be met
  std::vector<Toleration> tolerations;
  std::vector<HostPort> ports;
  std::vector<PodTerm> affinity;
  std::vector<PodTerm> anti_affinity;
  std::vector<Spread> spreads;
  bool has_claims = false;                 // of volumes or devices
  std::vector<std::string> volume_claims;  // by name

  // Whether it depends on things that only kube-scheduler follows.
  bool opaque() const {
    return has_claims || !affinity.empty() || !anti_affinity.empty() || !spreads.empty();
  }
  bool operator==(const Constraints&) const = default;
};

}  // namespace cellshare
