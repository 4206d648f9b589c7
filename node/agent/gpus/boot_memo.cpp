#include "node/agent/gpus/boot_memo.hpp"

#include <spdlog/spdlog.h>

#include "base/file.hpp"
#include "base/text.hpp"
#include "node/agent/gpus/kernel_files.hpp"

namespace cellshare::agent {

BootMemo::BootMemo(const HostPaths& paths, std::string_view name)
    : boot_(fmt::format("boot {}\n", trim(kernel_text(paths.proc / "sys/kernel/random/boot_id")))) {
  if (paths.state.empty()) return;
  file_ = paths.state / name;
  const std::string kept = kernel_text(file_);
  if (kept.starts_with(boot_)) text_ = kept.substr(boot_.size());
}

void BootMemo::keep(const std::string& text) {
  if (std::exchange(text_, text) == text || file_.empty()) return;
  try {
    std::filesystem::create_directories(file_.parent_path());
    replace_file(file_, boot_ + text);
  } catch (const std::runtime_error& error) {
    spdlog::warn("a restart will forget which GPUs have failed: {}", error.what());
  }
}

}  // namespace cellshare::agent
