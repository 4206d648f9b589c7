#include "node/agent/slots.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "node/agent/device_files.hpp"
#include "node/agent/slot_users.hpp"

namespace cellshare::agent {
namespace {

// Each of a pod's GPU containers takes one.
constexpr std::int64_t kSlotsPerPod = 4;
constexpr std::int64_t kMostSlots = 16'000;  // far below kubelet's limit on a message
constexpr std::string_view kSlotPrefix = "slot-";
constexpr const char* kDeviceFolder = "dev";

// Kubelet may be starting, or busy with other clients. It waits 30 s for our answer.
constexpr auto kListPatience = std::chrono::seconds(5);
constexpr auto kListAgainAfter = std::chrono::milliseconds(200);

// A container with several slots needs only one, and kubelet lists them in any order.
const std::string& leading_slot(const std::vector<std::string>& ids) {
  if (ids.empty()) reject("kubelet named no slot");
  return *std::ranges::min_element(ids);
}

std::string folder_name(const std::string& id, std::size_t position) {
  return fmt::format("{}-{}", id, position);
}

}  // namespace

std::vector<OfferedDevice> slot_ids(std::int64_t pod_capacity) {
  std::vector<OfferedDevice> ids(std::min(pod_capacity, kMostSlots / kSlotsPerPod) * kSlotsPerPod);
  for (std::size_t i = 0; i < ids.size(); ++i) ids[i].id = fmt::format("{}{}", kSlotPrefix, i);
  return ids;
}

Slots::Slots(const Options& options, const KnownHardware& hardware, const NodePods& pods,
             PodResources& pod_resources, const DriverSupply& supply,
             std::optional<LimiterFiles>& limiter, std::function<void()> catch_up)
    : options_(options),
      hardware_(hardware),
      pods_(pods),
      pod_resources_(pod_resources),
      supply_(supply),
      limiter_(limiter),
      catch_up_(std::move(catch_up)) {}

// Kubelet keeps these paths for as long as the pod lives, through reboots and upgrades.
std::filesystem::path Slots::folder_of(const std::string& id, std::size_t position) const {
  if (!id.starts_with(kSlotPrefix) || !parse_integer(id.substr(kSlotPrefix.size()))) {
    reject("{} is not a slot", quote(id));
  }
  const auto first = options_.state_dir / "slots" / id;
  return position == 0 ? first : first / std::to_string(position);
}

std::size_t Slots::folder_count(const std::string& id) const {
  std::size_t count = 0;
  while (std::filesystem::exists(folder_of(id, count))) ++count;
  return count;
}

// Any will do. Kubelet lists them at random, so one that has just been freed is seldom chosen.
std::vector<std::string> Slots::prefer(const Choice& choice, const std::stop_token& /*stop*/) {
  std::vector<std::string> chosen = choice.inherited;
  for (const std::string& id : choice.available) {
    if (chosen.size() >= choice.size || std::ranges::count(chosen, id) > 0) continue;
    chosen.push_back(id);
    // Nothing of the slot's last pod may remain.
    for (std::size_t position = 0, count = folder_count(id); position < count; ++position)
      supply_.withdraw(folder_name(id, position));
    std::filesystem::remove_all(folder_of(id, 0));
  }
  return chosen;
}

ContainerExtras Slots::allocate(const std::vector<std::string>& ids) {
  catch_up_();
  const std::string& leader = leading_slot(ids);
  const std::size_t position = folder_count(leader);
  const auto folder = folder_of(leader, position);
  std::filesystem::create_directories(folder / kDeviceFolder);
  ContainerExtras extras = supply_.extras(folder_name(leader, position), folder / kDeviceFolder);
  if (limiter_) std::ranges::move(limiter_->mounts(folder), std::back_inserter(extras.mounts));
  const std::lock_guard lock(mutex_);
  for (const std::string& id : ids) owners_.erase(id);
  return extras;
}

// Kubelet does not say which of the slot's containers is about to start, so all are made ready.
void Slots::pre_start(const std::vector<std::string>& ids, const std::stop_token& stop) {
  catch_up_();
  const std::string& id = leading_slot(ids);
  const auto [pod, container] = holder_of(id, stop);
  const std::size_t served = folder_count(id);  // 0 if a reboot has lost the folders
  const auto users = slot_users(pod, container, served > 0 ? std::optional(served) : std::nullopt);
  // All of them first, so that their count is right for the next try if one cannot be filled.
  for (std::size_t position = 0; position < users.size(); ++position)
    std::filesystem::create_directories(folder_of(id, position));
  for (std::size_t position = 0; position < users.size(); ++position)
    fill(id, position, pod, users[position]);
  const std::lock_guard lock(mutex_);
  owners_[id] = {pod.uid, container};
}

void Slots::fill(const std::string& id, std::size_t position, const NodePod& pod,
                 const ContainerGrants& user) {
  const auto folder = folder_of(id, position);
  const auto hardware = hardware_.current();
  supply_.fill(folder_name(id, position), folder / kDeviceFolder,
               device_files_for(user.gpus, *hardware), *hardware);
  if (limiter_) limiter_->fill(folder, pod, user, *hardware);
  spdlog::info("{} gives pod {}/{}{} the GPUs [{}]", folder.string(), pod.space, pod.name,
               user.name.empty() ? "" : ", container " + user.name + ",", device_list(user.gpus));
}

std::vector<DeviceHolder> Slots::holders_of(const std::string& id, const std::stop_token& stop) {
  const auto deadline = std::chrono::steady_clock::now() + kListPatience;
  while (true) {
    try {
      std::vector<DeviceHolder> holders = pod_resources_.list();
      std::erase_if(holders, [&](const auto& each) {
        return each.resource != keys::kSlot || each.device_id != id;
      });
      if (!holders.empty()) return holders;
      reject(
          "kubelet lists no container with {}; an init container needs a later sidecar or a "
          "main container that asks for {} too",
          id, keys::kSlot);
    } catch (const InputError&) {
      if (std::chrono::steady_clock::now() > deadline || !pause_for(stop, kListAgainAfter)) throw;
    }
  }
}

// Kubelet gives only a name, and the watch may still hold an earlier pod of that name. So the watch
// serves only a container that restarts, whose pod is known by UID.
Slots::Holder Slots::holder_of(const std::string& id, const std::stop_token& stop) {
  Owner owner;
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = owners_.find(id); found != owners_.end()) owner = found->second;
  }
  if (auto pod = pods_.with_uid(owner.pod_uid); pod && pod->allocation)
    return {std::move(*pod), owner.container};

  // Older kubelets also list the finished pods that held the slot before.
  const auto holders = holders_of(id, stop);
  for (const DeviceHolder& holder : holders) {
    auto pod = pods_.fetch(holder.space, holder.pod, stop);
    if (pod && (owner.pod_uid.empty() || pod->uid == owner.pod_uid))
      return {std::move(*pod), holder.container};
  }
  reject("pod {}/{} has been deleted", holders.front().space, holders.front().pod);
}

}  // namespace cellshare::agent
