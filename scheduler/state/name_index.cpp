#include "scheduler/state/name_index.hpp"

#include <bit>

namespace cellshare {
namespace {

std::uint32_t hash_name(std::string_view name) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>{}(name));
}

}  // namespace

std::uint32_t NameIndex::find(std::string_view name) const {
  if (name.empty()) return 0;  // what a removed name is left as
  const std::uint32_t hash = hash_name(name);
  for (std::size_t at = hash;; ++at) {
    const Slot slot = slots_[at & (slots_.size() - 1)];
    if (slot.number == 0 || (slot.hash == hash && names_[slot.number] == name)) return slot.number;
  }
}

std::vector<std::uint32_t> NameIndex::find_all(std::span<const std::string_view> names) const {
  std::vector<std::uint32_t> numbers(names.size());
  std::uint32_t last = 0;
  for (std::size_t at = 0; at < names.size(); ++at) {
    std::uint32_t& guess = followers_[last];
    if (names[at].empty() || names_[guess] != names[at]) guess = find(names[at]);
    numbers[at] = last = guess;
  }
  return numbers;
}

void NameIndex::add(std::string_view name, std::uint32_t number) {
  if (names_.size() <= number) names_.resize(number + 1);
  followers_.resize(names_.size());
  names_[number] = name;
  used_ * 3 >= slots_.size() ? rebuild() : insert(number);
}

// Its slot stays until the next rebuild, and matches nothing that it shouldn't.
void NameIndex::remove(std::uint32_t number) {
  names_[number].clear();
}

void NameIndex::insert(std::uint32_t number) {
  const std::uint32_t hash = hash_name(names_[number]);
  std::size_t at = hash;
  while (slots_[at & (slots_.size() - 1)].number != 0) ++at;
  slots_[at & (slots_.size() - 1)] = {hash, number};
  ++used_;
}

void NameIndex::rebuild() {
  slots_.assign(std::bit_ceil(names_.size() * 4), {});
  used_ = 0;
  for (std::uint32_t number = 1; number < names_.size(); ++number) {
    if (!names_[number].empty()) insert(number);
  }
}

}  // namespace cellshare
