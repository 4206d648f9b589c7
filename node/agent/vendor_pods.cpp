#include "node/agent/vendor_pods.hpp"

#include <spdlog/spdlog.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "node/agent/gpus/attribution.hpp"

namespace cellshare::agent {
namespace {

using Clock = std::chrono::steady_clock;

// Kubelet starts no other pod while it waits for us.
constexpr auto kOwnerPatience = std::chrono::seconds(10);
constexpr auto kLookAgainAfter = std::chrono::milliseconds(100);
// A controller makes a failed pod again at once, and another scheduler may send it back here.
constexpr auto kSlowRefusal = std::chrono::seconds(2);
constexpr auto kFolderGrace = std::chrono::hours(1);

bool is_of(const DeviceHolder& holder, const NodePod& pod) {
  return holder.pod == pod.name && holder.space == pod.space;
}

// Nothing unless kubelet lists all that the pod asks for, and each is a device of ours.
std::optional<std::vector<GpuGrant>> held_gpus(const NodePod& pod,
                                               const std::vector<DeviceHolder>& holders,
                                               const std::vector<VendorDevice>& devices) {
  std::vector<GpuGrant> gpus;
  for (const auto& [resource, ask] : pod.vendor_asks) {
    std::set<std::string> ids;
    for (const DeviceHolder& holder : holders) {
      if (is_of(holder, pod) && holder.resource == resource) ids.insert(holder.device_id);
    }
    if (std::ssize(ids) != ask.most) return std::nullopt;
    for (const std::string& id : ids) {
      const auto named = [&](const VendorDevice& each) { return each.is_named(id); };
      const auto device = std::ranges::find_if(devices, named);
      if (device == devices.end()) return std::nullopt;
      if (grant_on(gpus, device->device) == nullptr) gpus.push_back(device->grant());
    }
  }
  return gpus;
}

bool is_unbooked(const NodePod& pod) {
  return !pod.vendor_asks.empty() && !pod.allocation && pod.admitted;
}

// Its content follows from the ids, so it stays right for a pod after the node is handed back.
std::string folder_for(std::vector<std::string> ids) {
  std::ranges::sort(ids);
  std::uint64_t hash = 0xcbf29ce484222325U;  // FNV-1a, which no upgrade of a library changes
  for (const unsigned char each : fmt::format("{}", fmt::join(ids, ",")))
    hash = (hash ^ each) * 0x100000001b3U;
  return fmt::format("{}.{:016x}", replaced(replaced(ids.front(), "/", "_"), ":", "_"), hash);
}

}  // namespace

class VendorPods::Handler : public DeviceHandler {
 public:
  Handler(VendorPods& owner, std::string resource)
      : owner_(owner), resource_(std::move(resource)) {}

  std::vector<std::string> prefer(const Choice& choice, const std::stop_token& stop) override {
    return owner_.prefer(resource_, choice, stop);
  }
  ContainerExtras allocate(const std::vector<std::string>& ids) override {
    return owner_.allocate(ids);
  }
  void pre_start(const std::vector<std::string>& ids, const std::stop_token& stop) override {
    owner_.pre_start(resource_, ids, stop);
  }

 private:
  VendorPods& owner_;
  const std::string resource_;
};

VendorPods::VendorPods(const Options& options, const NodePods& pods, PodResources& pod_resources,
                       const DriverSupply& supply, std::function<Machine()> look)
    : options_(options),
      pods_(pods),
      pod_resources_(pod_resources),
      supply_(supply),
      look_(std::move(look)) {}

std::unique_ptr<DeviceHandler> VendorPods::handler_for(std::string resource) {
  return std::make_unique<Handler>(*this, std::move(resource));
}

std::vector<UnbookedPod> VendorPods::unbooked(const std::vector<VendorDevice>& devices) {
  const std::vector<NodePod> pods = pods_.all();
  std::vector<UnbookedPod> found;
  const auto holders =
      std::ranges::any_of(pods, is_unbooked) ? pod_resources_.list() : std::vector<DeviceHolder>{};
  const std::lock_guard lock(mutex_);
  for (const NodePod& pod : pods) {
    // One that has been booked stays listed, as the scheduler's own watch may be behind.
    if (const auto asked = asked_.find(pod.uid); asked != asked_.end()) {
      found.push_back({pod.uid, asked->second});
    } else if (auto gpus = is_unbooked(pod) ? held_gpus(pod, holders, devices) : std::nullopt) {
      found.push_back({pod.uid, std::move(*gpus)});
    }
  }
  return found;
}

// More than one only until a pod that kubelet has refused shows as failed.
std::vector<NodePod> VendorPods::being_admitted(const std::string& resource,
                                                const std::stop_token& stop) {
  const auto [names, holders] = pod_resources_.listing();
  const std::vector<NodePod> watched = pods_.all();
  const auto lacks_devices = [&, &holders = holders](const NodePod& pod) {
    const auto ask = pod.vendor_asks.find(resource);
    const auto held = std::ranges::count_if(holders, [&](const DeviceHolder& each) {
      return is_of(each, pod) && each.resource == resource;
    });
    const std::lock_guard lock(mutex_);
    return ask != pod.vendor_asks.end() && held < ask->second.most &&
           !served_.contains({pod.uid, resource}) &&
           (!pod.admitted || (held < ask->second.lasting && !pod.terminating));
  };
  std::vector<NodePod> found;
  for (const auto& [space, name] : names) {
    const auto known =
        std::ranges::find_if(watched, [&, &space = space, &name = name](const NodePod& each) {
          return each.name == name && each.space == space;
        });
    if (known != watched.end() && !lacks_devices(*known)) continue;
    if (auto pod = pods_.fetch(space, name, stop); pod && lacks_devices(*pod))
      found.push_back(std::move(*pod));
  }
  // One that was admitted before comes again only if kubelet has lost its checkpoint.
  if (!std::ranges::all_of(found, &NodePod::admitted))
    std::erase_if(found, [](const NodePod& each) { return each.admitted; });
  return found;
}

Allocation VendorPods::await_booking(const NodePod& pod, const std::stop_token& stop) {
  const auto began = Clock::now();
  const auto holders = pod_resources_.list();
  const auto devices = look_().devices;
  for (const NodePod& other : pods_.all()) {
    if (other.uid == pod.uid || !is_unbooked(other) || held_gpus(other, holders, devices)) continue;
    pause_for(stop, kSlowRefusal);
    reject("no GPU can be booked here until pod {}/{} ends, whose own GPUs are unknown",
           other.space, other.name);
  }
  std::unique_lock lock(mutex_);
  asked_[pod.uid] = {};
  lock.unlock();
  std::optional<Allocation> allocation;
  while (!allocation && Clock::now() < began + options_.booking_patience &&
         pause_for(stop, kLookAgainAfter)) {
    if (const auto now = pods_.with_uid(pod.uid)) allocation = now->allocation;
  }
  lock.lock();
  if (allocation && !allocation->gpus.empty()) {
    asked_[pod.uid] = allocation->gpus;
    return *allocation;
  }
  asked_.erase(pod.uid);
  lock.unlock();
  if (!allocation)
    reject(
        "the pod did not pass cellshare's scheduler, which has not answered since; is it running?");
  pause_for(stop, kSlowRefusal);
  return *allocation;
}

std::vector<std::string> VendorPods::prefer(const std::string& resource, const Choice& choice,
                                            const std::stop_token& stop) {
  std::vector<NodePod> found;
  for (const auto deadline = Clock::now() + kOwnerPatience; found.size() != 1;) {
    std::string problem = "cannot tell which pod asks for it; a static pod cannot be booked";
    try {
      found = being_admitted(resource, stop);
    } catch (const InputError& error) {
      problem = error.what();
    }
    if (found.size() != 1 && (Clock::now() > deadline || !pause_for(stop, kLookAgainAfter)))
      reject("{}: {}", resource, problem);
  }
  const NodePod& pod = found.front();
  const std::pair key(pod.uid, resource);
  {
    const std::lock_guard lock(mutex_);
    const auto is_gone = [&](const std::string& uid) {
      return uid != pod.uid && !pods_.with_uid(uid);
    };
    std::erase_if(served_, [&](const auto& each) { return is_gone(each.first); });
    std::erase_if(given_, [&](const auto& each) { return is_gone(each.first.first); });
    std::erase_if(asked_, [&](const auto& each) { return is_gone(each.first); });
    served_.insert(key);  // for good, if this fails
  }
  const Allocation allocation = pod.allocation ? *pod.allocation : await_booking(pod, stop);
  if (allocation.gpus.empty()) {
    reject("the pod did not pass cellshare's scheduler, and no GPU can be booked for it here: {}",
           allocation.refusal);
  }

  std::vector<std::string> ids = choice.inherited;
  for (const VendorDevice& each : look_().devices) {
    if (ids.size() < choice.size && each.resource == resource &&
        grant_on(allocation.gpus, each.device) != nullptr &&
        std::ranges::count(choice.available, each.id) > 0 && std::ranges::count(ids, each.id) == 0)
      ids.push_back(each.id);
  }
  if (ids.size() < choice.size) {
    reject("pod {}/{} was booked the GPUs {}, which kubelet does not have free; create it again",
           pod.space, pod.name, device_list(allocation.gpus));
  }
  const std::lock_guard lock(mutex_);
  given_[key] += std::ssize(ids) - std::ssize(choice.inherited);
  if (given_[key] < pod.vendor_asks.at(resource).most) served_.erase(key);
  return ids;
}

std::vector<GpuGrant> VendorPods::fill(const std::vector<std::string>& ids) {
  const auto [hardware, devices] = look_();
  std::vector<GpuGrant> gpus;
  for (const std::string& id : ids) {
    const auto device =
        std::ranges::find_if(devices, [&](const VendorDevice& each) { return each.is_named(id); });
    if (device == devices.end()) reject("this node has no GPU {}; create the pod again", quote(id));
    gpus.push_back(device->grant());
  }
  if (gpus.empty()) reject("kubelet named no GPU");
  std::ranges::sort(gpus, {}, &GpuGrant::index);
  const std::string name = folder_for(ids);
  const std::lock_guard lock(mutex_);
  supply_.fill(name, options_.state_dir / "devices" / name, device_files_for(gpus, *hardware),
               *hardware);
  return gpus;
}

// Any that is needed after all is filled again before its container starts.
void VendorPods::remove_stale_folders() {
  std::set<std::string> held;
  for (const DeviceHolder& holder : pod_resources_.list()) {
    const std::string name = folder_for({holder.device_id});
    held.insert(name.substr(0, name.rfind('.')));
  }
  const std::lock_guard lock(mutex_);
  for (const auto& entry : std::filesystem::directory_iterator(options_.state_dir / "devices")) {
    if (held.contains(entry.path().stem()) ||
        std::chrono::file_clock::now() - entry.last_write_time() < kFolderGrace)
      continue;
    supply_.withdraw(entry.path().filename());
    std::filesystem::remove_all(entry.path());
  }
}

ContainerExtras VendorPods::allocate(const std::vector<std::string>& ids) {
  const std::vector<GpuGrant> gpus = fill(ids);
  try {
    remove_stale_folders();
  } catch (const std::runtime_error&) {  // no reason to fail a pod; the next one tries again
  }
  const std::string name = folder_for(ids);
  ContainerExtras extras = supply_.extras(name, options_.state_dir / "devices" / name);
  if (look_().hardware->is_nvidia()) extras.variables["NVIDIA_VISIBLE_DEVICES"] = device_list(gpus);
  return extras;
}

void VendorPods::pre_start(const std::string& resource, const std::vector<std::string>& ids,
                           const std::stop_token& stop) {
  const std::vector<GpuGrant> gpus = fill(ids);
  const std::vector<NodePod> pods = pods_.all();
  for (const DeviceHolder& holder : pod_resources_.list()) {
    if (holder.resource != resource || holder.device_id != ids.front()) continue;
    const auto is_booked = [&](const NodePod& pod) {
      // One that another plugin served has none until the scheduler has heard of it.
      return !pod.allocation || std::ranges::all_of(gpus, [&](const GpuGrant& gpu) {
        return grant_on(pod.allocation->gpus, {gpu.index, gpu.uuid}) != nullptr;
      });
    };
    if (std::ranges::any_of(
            pods, [&](const NodePod& each) { return is_of(holder, each) && is_booked(each); }))
      continue;
    if (const auto pod = pods_.fetch(holder.space, holder.pod, stop); pod && !is_booked(*pod)) {
      reject("kubelet gave pod {}/{} the GPUs {}, and {} are booked for it; create it again",
             pod->space, pod->name, device_list(gpus), device_list(pod->allocation->gpus));
    }
  }
  spdlog::info("{} gives the GPUs [{}]", resource, device_list(gpus));
}

}  // namespace cellshare::agent
