#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "node/agent/hardware.hpp"

namespace cellshare::agent {

// Where the agent sees the host's files.
struct HostPaths {
  std::filesystem::path sys = "/sys";
  std::filesystem::path proc = "/proc";
  std::filesystem::path dev = "/dev";
  // Searched in order for libnvidia-ml.so.1; none for the usual places below `root`.
  std::vector<std::filesystem::path> nvml_folders;
  std::filesystem::path state;  // where failures are remembered; empty for nowhere
  std::filesystem::path root = "/";
};

// The errors after which NVIDIA's catalogue asks for a reset or a reboot. It does so for 109 too,
// but a program can cause that one.
inline const std::vector<std::uint64_t>& reset_xids() {
  static const std::vector<std::uint64_t> xids{46,  48,  62,  64,  74,  79,  95, 110,
                                               119, 120, 136, 140, 143, 156, 158};
  return xids;
}

// In these, a figure is absent if the driver can't tell. Utilization is from 0 to 1.
struct ProcessUse {
  int pid = 0;  // on the host
  std::optional<double> utilization;
  std::optional<std::int64_t> memory_bytes;
};

struct GpuUse {
  std::optional<double> utilization;
  std::optional<std::int64_t> memory_bytes;
  // Whether `processes` accounts for the figure, so that a process left out uses none.
  bool utilization_by_process = false;
  bool memory_by_process = false;
  std::vector<ProcessUse> processes;
};

class BootMemo;
class Driver;

// This node's GPUs, of the first vendor whose driver shows any. Thread-safe.
class Gpus {
 public:
  explicit Gpus(HostPaths paths, std::vector<std::uint64_t> fatal_xids = reset_xids());
  ~Gpus();

  // Cheap enough to call every few seconds. Does not throw: until a driver works there are no
  // GPUs. A GPU that fails, vanishes or loses its driver keeps its index and UUID, and is
  // unhealthy, also if that happens while the agent is down.
  Hardware discover();

  // Closes the driver until the next discovery, so that it can be replaced or a GPU reset.
  void release();

  // Use since the last call, by GPU index.
  std::vector<GpuUse> measure();

  // Why the last discovery found nothing, a line for each vendor; empty if it found GPUs.
  std::string why_none() const;

 private:
  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<Driver>> drivers_;
  Driver* chosen_ = nullptr;
  Hardware known_;
  std::unique_ptr<BootMemo> memo_;  // of known_
  std::vector<std::string> absences_;
};

// For `cellshare-agent discover` and `use`. Each ends in a newline.
std::string describe(const Hardware& hardware, const NodeNotes& notes = {});
std::string describe_as_json(const Hardware& hardware, const NodeNotes& notes = {});
std::string describe_use(const Hardware& hardware, const std::vector<GpuUse>& uses);

}  // namespace cellshare::agent
