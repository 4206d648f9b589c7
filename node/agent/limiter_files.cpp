#include "node/agent/limiter_files.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/file.hpp"
#include "node/agent/limited_gpus.hpp"
#include "node/limiter/account_file.h"

namespace cellshare::agent {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLimiterName = "libcellshare-limiter.so";
// A pod can start before the watch has shown it.
constexpr auto kAccountGrace = std::chrono::minutes(1);

std::string limits_text(const NodePod& pod, const ContainerGrants& user,
                        const std::vector<LimitedGpu>& gpus) {
  std::string text = fmt::format("pod {}\nlimit {}\n", account_owner(pod, user), user.limit);
  for (const LimitedGpu& gpu : gpus)
    text += fmt::format("request {}\ngpu {} {}\n", gpu.request, gpu.device.uuid, gpu.cap);
  return text;
}

void make_open_folder(const fs::path& folder) {
  fs::create_directories(folder);
  fs::permissions(folder, fs::perms{0755});
}

void link_file(const fs::path& target, const fs::path& link) {
  std::error_code absent;
  if (fs::equivalent(target, link, absent)) return;
  fs::remove(link);
  fs::create_hard_link(target, link);
}

// Among the containers that share it, whichever starts first.
void share_file(const fs::path& file, std::size_t size, const fs::path& link) {
  if (!fs::exists(file)) replace_file(file, std::string(size, '\0'), fs::perms{0666});
  link_file(file, link);
}

}  // namespace

LimiterFiles::LimiterFiles(const fs::path& library, const fs::path& state_dir, const fs::path& proc)
    : library_(state_dir / kLimiterName),
      accounts_(state_dir / "accounts"),
      locks_(state_dir / "locks") {
  const std::string content = read_file(library, 16);
  if (!content.starts_with("\177ELF"))
    reject("{} is no library; give --limiter the path of {}", library.string(), kLimiterName);
  // Pods outlast a reboot, but the clock that their accounts go by starts again.
  const std::string boot = read_file(proc / "sys/kernel/random/boot_id", 1);
  const fs::path last_boot = state_dir / "boot_id";
  if (fs::exists(last_boot) && read_file(last_boot, 1) != boot) {
    fs::remove_all(accounts_);
    fs::remove_all(locks_);
  }
  make_open_folder(accounts_);
  replace_file(last_boot, boot);
  replace_file(library_, content, fs::perms{0755});
}

std::vector<HostPath> LimiterFiles::mounts(const fs::path& container) const {
  const fs::path folder = container / "limiter";
  return {{folder / "lib", LIMITER_ROOT "/lib"},
          {folder / "account", LIMITER_ROOT "/account", true},
          {folder / "accounts", LIMITER_ROOT "/accounts", true},
          {folder / "locks", LIMITER_ROOT "/locks", true},
          {accounts_, LIMITER_ROOT "/peers"},
          // Unlike LD_PRELOAD, this outlasts a cleared environment, and musl ignores it.
          {folder / "preload", "/etc/ld.so.preload"}};
}

void LimiterFiles::fill(const fs::path& container, const NodePod& pod, const ContainerGrants& user,
                        const Hardware& hardware) {
  const std::lock_guard lock(mutex_);
  const fs::path folder = container / "limiter";
  for (const fs::path& each : {folder / "lib", folder / "accounts", accounts_, locks_})
    make_open_folder(each);
  const auto gpus = limited_gpus(pod, user, hardware);
  if (gpus.empty()) {
    for (const char* name : {"account", "locks"}) replace_file(folder / name, "", fs::perms{0});
    return replace_file(folder / "preload", "");
  }
  for (std::size_t position = 0; position < gpus.size(); ++position) {
    share_file(accounts_ / gpus[position].account, sizeof(AccountFile),
               position == 0 ? folder / "account" : folder / "accounts" / std::to_string(position));
  }
  share_file(locks_ / gpus.front().account, 0, folder / "locks");
  link_file(library_, folder / "lib" / kLimiterName);
  replace_file(folder / "lib/limits", limits_text(pod, user, gpus));
  replace_file(folder / "preload", fmt::format(LIMITER_ROOT "/lib/{}\n", kLimiterName));
}

void LimiterFiles::remove_stale_accounts(const std::vector<NodePod>& pods) {
  const std::lock_guard lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  const auto before = std::exchange(last_known_, {});
  for (const auto& entry : fs::directory_iterator(accounts_)) {
    const std::string name = entry.path().filename();
    const auto seen = before.find(name);
    const bool runs = std::ranges::count(pods, pod_uid_of_account(name), &NodePod::uid) > 0;
    const auto known = runs || seen == before.end() ? now : seen->second;
    if (now - known > kAccountGrace) {
      fs::remove(locks_ / name);
      fs::remove(entry.path());
    } else {
      last_known_[name] = known;
    }
  }
}

}  // namespace cellshare::agent
