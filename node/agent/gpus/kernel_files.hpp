#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Files of sysfs and procfs, which may vanish or refuse a read at any moment.
namespace cellshare::agent {

// Trimmed; empty if unreadable.
std::string kernel_text(const std::filesystem::path& file);
std::optional<std::int64_t> kernel_number(const std::filesystem::path& file);

// The numbers N of a folder's entries named <prefix>N, ascending.
std::vector<int> numbered_entries(const std::filesystem::path& folder,
                                  std::string_view prefix = "");

// From a PCI device's folder; -1 if unknown.
int numa_node_of(const std::filesystem::path& device);

// 0 if unknown.
std::int64_t host_memory_bytes(const std::filesystem::path& proc);

// "0000:3b:00.0"
std::string pci_address(std::uint64_t domain, std::uint64_t bus, std::uint64_t device,
                        std::uint64_t function);

}  // namespace cellshare::agent
