#include "scheduler/model/pod.hpp"

#include <functional>

namespace cellshare {
namespace {

class Hash {
 public:
  std::size_t value() const { return value_; }

  template <typename... Parts>
  void operator()(const Parts&... parts) {
    (add(parts), ...);
  }

 private:
  template <typename Plain>
  void add(const Plain& part) {
    value_ = (value_ ^ std::hash<Plain>{}(part)) * 0x9e3779b97f4a7c15U + (value_ >> 29) + 1;
  }
  template <typename Item>
  void add(const std::vector<Item>& items) {
    add(items.size());
    for (const Item& item : items) add(item);
  }
  template <typename Item>
  void add(const std::optional<Item>& item) {
    add(item.has_value());
    if (item) add(*item);
  }
  void add(const std::pair<std::string, std::int64_t>& each) { (*this)(each.first, each.second); }
  void add(const Demand& each) {
    (*this)(each.count, each.share, each.memory_bytes, each.memory_part, each.init, each.resource);
  }
  void add(const Requirement& each) { (*this)(each.key, each.test, each.values); }
  void add(const NodeTerm& each) { (*this)(each.labels, each.name); }
  void add(const Toleration& each) { (*this)(each.key, each.value, each.effect); }
  void add(const HostPort& each) { (*this)(each.number, each.protocol, each.address); }
  void add(const PodTerm& each) { (*this)(each.selector, each.namespaces, each.topology_key); }
  void add(const Spread& each) {
    (*this)(each.term, each.max_skew, each.min_domains, each.honors_affinity, each.honors_taints);
  }

  std::size_t value_ = 0;
};

}  // namespace

std::size_t shape_of(const Pod& pod) {
  const Request& request = pod.request;
  const Resources& host = request.host;
  const Sharing& sharing = request.sharing;
  const Constraints& rules = pod.constraints;
  Hash hash;
  hash(pod.ref.ns, pod.gang.level, request.demands, request.models, request.vendor_gpus);
  hash(host.cpu_milli, host.memory_bytes, host.others);
  hash(sharing.affinity, sharing.anti_affinity, sharing.exclusion);
  hash(rules.node_selector, rules.node_affinity, rules.tolerations, rules.ports, rules.affinity,
       rules.anti_affinity, rules.spreads, rules.has_claims);
  return hash.value();
}

}  // namespace cellshare
