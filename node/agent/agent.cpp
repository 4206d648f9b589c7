#include "node/agent/agent.hpp"

#include <spdlog/spdlog.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "node/agent/excesses.hpp"
#include "node/agent/limiter_metrics.hpp"
#include "platform/http/exposition.hpp"

namespace cellshare::agent {
namespace {

// For the chores that only compare what is in memory, unless something changed.
constexpr auto kGlance = std::chrono::milliseconds(500);
constexpr auto kSlowestSample = std::chrono::seconds(5);

}  // namespace

Agent::Agent(Options options)
    : options_(std::move(options)),
      api_(kube::find_access(options_.kubeconfig)),
      gpus_(options_.host, options_.fatal_xids),
      node_(api_, options_.node_name),
      pods_(api_, options_.node_name),
      pod_resources_(options_.kubelet_dir),
      publisher_(api_, options_.topology_annotation),
      rivals_(api_, options_.new_node_for),
      usage_(gpus_, options_.host, options_.node_name),
      guard_(options_.host.proc, options_.memory_patience, options_.sample_interval),
      supply_(options_),
      limiter_(options_.limiter.empty()
                   ? std::nullopt
                   : std::make_optional<LimiterFiles>(options_.limiter, options_.state_dir,
                                                      options_.host.proc)),
      slots_(options_, hardware_, pods_, pod_resources_, supply_, limiter_, [this] { catch_up(); }),
      vendor_pods_(options_, pods_, pod_resources_, supply_, [this] { return machine(); }),
      vendor_offer_(options_, pod_resources_, vendor_pods_),
      server_({options_.listen}, routes()) {
  spdlog::info("listening on {} for metrics and probes", server_.address());
  chores_.push_back(
      start_chore("discovery", options_.discover_interval, [this](const auto&) { discover(); }));
  chores_.push_back(
      start_chore("annotating the node", kGlance, [this](const auto& stop) { annotate(stop); }));
  chores_.push_back(start_chore("offering slots", kGlance, [this](const auto&) { offer_slots(); }));
  chores_.push_back(start_chore("offering the vendor's resource", kGlance,
                                [this](const auto& stop) { offer_gpus(stop); }));
  chores_.push_back(start_chore("sampling", options_.sample_interval,
                                [this](const auto& stop) { sample(stop); }));
}

std::map<std::string, http::Route> Agent::routes() {
  const auto metrics = [this] {
    std::string page = usage_.metrics();
    if (limiter_) {
      page += limiter_metrics(limiter_->accounts(), options_.node_name, pods_.all(),
                              *hardware_.current());
    }
    return http::Response{.body = std::move(page), .content_type = http::kExpositionType};
  };
  const auto readiness = [this] {
    const std::string reason(unready_because());
    return reason.empty() ? http::text_response(200, "ok") : http::text_response(503, reason);
  };
  return {{"/metrics", http::get_route(metrics)},
          {"/healthz", http::get_route([] { return http::text_response(200, "ok"); })},
          {"/readyz", http::get_route(readiness)}};
}

// A node without GPUs is ready, so that it holds up no rollout.
std::string_view Agent::unready_because() const {
  if (!discovered_) return "looking for GPUs";
  if (!node_.current() || !pods_.listed()) return "reading the node and its pods";
  if (!supply_.description() && !hardware_.current()->gpus.empty())
    return "preparing the driver for containers";
  if (!(registered_ && vendor_offer_.settled()) && !hardware_.current()->gpus.empty())
    return "registering with kubelet";
  return "";
}

// While NVML is open, the driver cannot be replaced nor a GPU reset. Whoever means to do either
// cordons the node first.
bool Agent::driver_is_wanted() const {
  const auto node = node_.current();
  const auto hardware = hardware_.current();
  if (!node || !node->is_being_serviced() || !pods_.listed() || !hardware->is_nvidia() ||
      !supply_.description())
    return true;
  if (!std::ranges::all_of(hardware->devices(), &GpuDevice::healthy)) return false;
  return in_use_ || std::ranges::any_of(pods_.all(), [](const NodePod& pod) {
           return pod.allocation && !pod.allocation->gpus.empty();
         });
}

void Agent::discover() {
  const std::lock_guard lock(discovering_);
  if (!driver_is_wanted()) {
    if (released_.exchange(true)) return;
    gpus_.release();
    return spdlog::info("closed the driver while the node is being serviced");
  }
  // The way first, since pods come as soon as the GPUs are known.
  Hardware found = gpus_.discover();
  supplying_.attempt([&] { supply_.refresh(found); });
  hardware_.update(std::move(found));
  discovered_ = true;
  released_ = false;
  if (const std::string reasons = gpus_.why_none(); !reasons.empty()) {
    reject("waiting for a GPU: {}", replaced(reasons, "\n", "; "));
  }
}

// Pods come as soon as the node is uncordoned, and the driver may have changed meanwhile.
void Agent::catch_up() {
  try {
    if (released_) discover();
  } catch (const InputError&) {  // the chore says so, and the GPUs are marked as failed
  }
}

void Agent::annotate(const std::stop_token& stop) {
  const auto node = node_.current();
  const auto hardware = hardware_.current();
  const auto offers = vendor_offer_.names();
  if (!node || !offers || hardware->gpus.empty()) return;
  if (offers->empty()) {
    unbooked_.clear();
  } else {
    identifying_.attempt(
        [&] { unbooked_ = vendor_pods_.unbooked(vendor_devices(*hardware, *node)); });
  }
  NodeNotes notes{supply_.description().value_or(""), "", *offers, unbooked_};
  {
    const std::lock_guard lock(noting_);
    notes.rival = rival_;
  }
  publisher_.publish(node, hardware, notes, stop);
}

// Slots stay on offer whatever becomes of the GPUs: if kubelet restarted and found a pod's slot
// unhealthy, it could fail that pod.
void Agent::offer_slots() {
  if (!plugin_) {
    const auto node = node_.current();
    if (!node || node->pod_capacity == 0 || !supply_.description()) return;
    plugin_.emplace(options_.kubelet_dir, "cellshare.sock", std::string(keys::kSlot), slots_);
    plugin_->offer(slot_ids(node->pod_capacity));
  }
  try {
    plugin_->keep_registered();
    registered_ = true;
  } catch (...) {
    registered_ = false;
    throw;
  }
}

VendorPods::Machine Agent::machine() {
  catch_up();
  const auto hardware = hardware_.current();
  const auto node = node_.current();
  return {hardware, vendor_devices(*hardware, node ? *node : NodeState{})};
}

void Agent::offer_gpus(const std::stop_token& stop) {
  const auto node = node_.current();
  const auto hardware = hardware_.current();
  if (!node || !pods_.listed() || hardware->gpus.empty()) return;
  // While the driver is down, only what it left tells the vendors apart.
  const bool nvidia = hardware->gpus.front().pci_address.empty();
  const std::string socket = vendor_socket(options_.kubelet_dir, nvidia);
  std::string rival = rivals_.find(*node, pods_.all(), nvidia, stop);
  if (rival.empty() && !socket.empty()) rival = "the socket " + socket;
  {
    const std::lock_guard lock(noting_);
    rival_ = rival;
  }
  vendor_offer_.refresh(*node, vendor_devices(*hardware, *node), !rival.empty(), !socket.empty(),
                        registered_);
}

void Agent::sample(const std::stop_token& stop) {
  const auto hardware = hardware_.current();
  if (hardware->gpus.empty()) return;
  std::vector<DeviceHolder> holders;
  listing_holders_.attempt([&] { holders = pod_resources_.list(); });
  const bool all_pods = pods_.listed();
  const std::vector<NodePod> pods = pods_.all();
  const auto began = std::chrono::steady_clock::now();
  const std::vector<GpuUse> uses = usage_.sample(*hardware, pods, holders);
  in_use_ = std::ranges::any_of(uses, [](const GpuUse& use) { return !use.processes.empty(); });
  // A driver that was slow to answer gave figures, and we have pods, that may be out of date.
  const auto now = std::chrono::steady_clock::now();
  if (options_.guards_memory && pods_.connected() && now - began < kSlowestSample) {
    guarding_.attempt([&] {
      act_on_excesses(api_, options_.node_name, guard_.judge(*hardware, uses, pods, now), stop);
    });
  }
  if (all_pods && limiter_) limiter_->remove_stale_accounts(pods);
  if (all_pods && !options_.job_mapping_dir.empty()) {
    write_job_mapping(options_.job_mapping_dir, *hardware, pods);
  }
}

}  // namespace cellshare::agent
