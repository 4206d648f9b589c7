#include "scheduler/state/dra_owners.hpp"

namespace cellshare {

std::vector<std::string> DraOwners::set_slice(const std::string& name, const std::string& node,
                                              const std::string& driver) {
  std::vector<std::string> touched;
  if (const auto before = nodes_.extract(name)) {
    drivers_.erase({before.mapped(), name});
    touched.push_back(before.mapped());
  }
  if (node.empty()) return touched;
  nodes_[name] = node;
  drivers_[{node, name}] = driver;
  touched.push_back(node);
  return touched;
}

NodeSpec DraOwners::apply(NodeSpec spec) {
  const auto slice = drivers_.lower_bound({spec.name, ""});
  originals_.erase(spec.name);
  if (slice == drivers_.end() || slice->first.first != spec.name) return spec;
  originals_[spec.name] = spec;
  spec.managed = spec.inventory_broken = spec.mig_unknown = false;
  spec.owner = "the DRA driver " + slice->second;
  spec.gpus.clear();
  spec.links = LinkMatrix(0);
  return spec;
}

std::optional<NodeSpec> DraOwners::take_original(const std::string& node) {
  auto kept = originals_.extract(node);
  return kept ? std::optional(std::move(kept.mapped())) : std::nullopt;
}

}  // namespace cellshare
