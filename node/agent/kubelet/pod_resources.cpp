#include "node/agent/kubelet/pod_resources.hpp"

#include <pod_resources.grpc.pb.h>

#include <thread>

#include "base/error.hpp"
#include "node/agent/kubelet/channel.hpp"

namespace cellshare::agent {
namespace {

// Kubelet allows 100 calls a second, to all of its clients together.
constexpr auto kBetweenLists = std::chrono::milliseconds(50);

PodResources::Listing fetch_listing(const std::filesystem::path& socket) {
  grpc::ClientContext context;
  context.set_deadline(call_deadline());
  v1::ListResponse response;
  const auto status = v1::PodResourcesLister::NewStub(dial(socket))->List(&context, {}, &response);
  if (!status.ok()) reject("cannot list pods at {}: {}", socket.string(), status.error_message());

  PodResources::Listing listing;
  for (const auto& pod : response.pods()) {
    listing.pods.emplace_back(pod.space(), pod.name());
    for (const auto& container : pod.containers()) {
      for (const auto& devices : container.devices()) {
        for (const std::string& id : devices.ids()) {
          listing.holders.push_back(
              {pod.space(), pod.name(), container.name(), devices.resource_name(), id});
        }
      }
    }
  }
  return listing;
}

}  // namespace

PodResources::PodResources(const std::filesystem::path& kubelet_dir)
    : socket_(kubelet_dir / "pod-resources/kubelet.sock") {}

std::set<std::string> PodResources::offered() const {
  grpc::ClientContext context;
  context.set_deadline(call_deadline());
  v1::AllocatableResponse response;
  const auto status = v1::PodResourcesLister::NewStub(dial(socket_))
                          ->GetAllocatableResources(&context, {}, &response);
  if (!status.ok())
    reject("cannot list devices at {}: {}", socket_.string(), status.error_message());
  std::set<std::string> resources;
  for (const auto& devices : response.devices()) {
    if (!devices.ids().empty()) resources.insert(devices.resource_name());
  }
  return resources;
}

PodResources::Listing PodResources::listing() {
  const auto asked_at = Clock::now();
  const std::lock_guard lock(mutex_);
  if (listed_at_ <= asked_at) {
    std::this_thread::sleep_until(last_attempt_ + kBetweenLists);
    last_attempt_ = Clock::now();
    listing_ = fetch_listing(socket_);
    listed_at_ = last_attempt_;
  }
  return listing_;
}

}  // namespace cellshare::agent
