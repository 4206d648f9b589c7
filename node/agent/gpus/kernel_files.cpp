#include "node/agent/gpus/kernel_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/text.hpp"

namespace cellshare::agent {

std::string kernel_text(const std::filesystem::path& file) {
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {};
  std::string text;
  std::array<char, 4096> block{};
  ssize_t size = 0;
  while ((size = read(descriptor, block.data(), block.size())) > 0) text.append(block.data(), size);
  close(descriptor);
  return size < 0 ? std::string() : std::string(trim(text));
}

std::optional<std::int64_t> kernel_number(const std::filesystem::path& file) {
  return parse_integer(kernel_text(file));
}

std::vector<int> numbered_entries(const std::filesystem::path& folder, std::string_view prefix) {
  std::vector<int> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(prefix)) continue;
    const auto number = parse_integer(std::string_view(name).substr(prefix.size()));
    if (number && *number >= 0 && *number <= std::numeric_limits<int>::max()) {
      numbers.push_back(static_cast<int>(*number));
    }
  }
  std::ranges::sort(numbers);
  return numbers;
}

int numa_node_of(const std::filesystem::path& device) {
  return static_cast<int>(
      std::max<std::int64_t>(kernel_number(device / "numa_node").value_or(-1), -1));
}

std::int64_t host_memory_bytes(const std::filesystem::path& proc) {
  const std::string text = kernel_text(proc / "meminfo");
  const auto words = tokens(text, " \n");
  return words.size() > 1 && words[0] == "MemTotal:" ? parse_integer(words[1]).value_or(0) * 1024
                                                     : 0;
}

std::string pci_address(std::uint64_t domain, std::uint64_t bus, std::uint64_t device,
                        std::uint64_t function) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

}  // namespace cellshare::agent
