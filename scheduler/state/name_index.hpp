#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cellshare {

// Numbers by name, in one flat table. Filter looks up every node's name, and with
// std::unordered_map that took longer than choosing among the nodes.
class NameIndex {
 public:
  // 0 for a name that has no number.
  std::uint32_t find(std::string_view name) const;
  // Quickest when the names come in much the same order as last time, as kube-scheduler's do.
  std::vector<std::uint32_t> find_all(std::span<const std::string_view> names) const;
  // The name must be new, and the number above 0 and not in use.
  void add(std::string_view name, std::uint32_t number);
  void remove(std::uint32_t number);

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t number = 0;
  };

  void insert(std::uint32_t number);
  void rebuild();

  std::vector<Slot> slots_{16};
  std::size_t used_ = 0;  // slots, those of removed names included
  std::vector<std::string> names_{1};
  mutable std::vector<std::uint32_t> followers_ = {0};  // the number last asked for after each
};

}  // namespace cellshare
