#include "scheduler/model/resources.hpp"

#include <algorithm>

namespace cellshare {

std::int64_t Resources::amount(std::string_view name) const {
  if (name == "cpu") return cpu_milli;
  if (name == "memory") return memory_bytes;
  if (name == "pods") return pods;
  const auto found = std::ranges::find(others, name, &decltype(others)::value_type::first);
  return found == others.end() ? 0 : found->second;
}

std::int64_t& Resources::operator[](std::string_view name) {
  if (name == "cpu") return cpu_milli;
  if (name == "memory") return memory_bytes;
  if (name == "pods") return pods;
  const auto found = std::ranges::find(others, name, &decltype(others)::value_type::first);
  return (found == others.end() ? others.emplace_back(name, 0) : *found).second;
}

void Resources::add(const Resources& more, int sign) {
  cpu_milli += sign * more.cpu_milli;
  memory_bytes += sign * more.memory_bytes;
  pods += sign * more.pods;
  for (const auto& [name, each] : more.others) (*this)[name] += sign * each;
}

void Resources::raise_to(const Resources& least) {
  cpu_milli = std::max(cpu_milli, least.cpu_milli);
  memory_bytes = std::max(memory_bytes, least.memory_bytes);
  pods = std::max(pods, least.pods);
  for (const auto& [name, each] : least.others) (*this)[name] = std::max(amount(name), each);
}

std::optional<std::string_view> Resources::lacking_in(const Resources& free) const {
  if (cpu_milli > 0 && cpu_milli > free.cpu_milli) return "cpu";
  if (memory_bytes > 0 && memory_bytes > free.memory_bytes) return "memory";
  for (const auto& [name, each] : others) {
    if (each > 0 && each > free.amount(name)) return name;
  }
  if (pods > 0 && pods > free.pods) return "pods";
  return std::nullopt;
}

}  // namespace cellshare
