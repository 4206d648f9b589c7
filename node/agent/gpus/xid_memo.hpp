#pragma once

#include <map>
#include <optional>

#include "node/agent/gpus/boot_memo.hpp"

namespace cellshare::agent {

// The first fatal Xid error of each GPU. NVML reports one only as it happens, so it is kept here
// until the GPU has been repaired.
class XidMemo {
 public:
  XidMemo(const HostPaths& paths, std::vector<std::uint64_t> fatal);

  // Ignores one that is not fatal.
  void note(const std::string& uuid, std::uint64_t xid);
  std::optional<std::uint64_t> of(const std::string& uuid) const;

  // Somebody may now reset the GPUs.
  void mark_released();
  // When a GPU is opened anew. A driver that cannot say whether it still needs a reset is taken to
  // have had one if it was released for that.
  void review(const std::string& uuid, std::optional<bool> needs_reset);
  void clear();

 private:
  struct Entry {
    std::uint64_t xid = 0;
    bool released = false;
  };

  void save();

  const std::vector<std::uint64_t> fatal_;
  BootMemo memo_;  // "UUID XID [released]" on a line for each GPU
  std::map<std::string, Entry> entries_;
};

}  // namespace cellshare::agent
