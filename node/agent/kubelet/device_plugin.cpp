#include "node/agent/kubelet/device_plugin.hpp"

#include <device_plugin.grpc.pb.h>
#include <grpcpp/server_builder.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>

#include "base/error.hpp"
#include "base/threads.hpp"
#include "node/agent/kubelet/channel.hpp"

namespace cellshare::agent {
namespace {

constexpr const char* kKubeletSocket = "kubelet.sock";
constexpr auto kCheckWatcherEvery = std::chrono::milliseconds(500);
constexpr auto kWatchPatience = std::chrono::seconds(10);

std::vector<std::string> ids_of(const v1beta1::DeviceIds& request) {
  return {request.ids().begin(), request.ids().end()};
}

void write_options(v1beta1::Options& options) {
  options.set_pre_start_required(true);
  options.set_get_preferred_allocation_available(true);
}

v1beta1::DeviceList list_of(const std::vector<OfferedDevice>& devices) {
  v1beta1::DeviceList list;
  for (const auto& [id, healthy] : devices) {
    auto& device = *list.add_devices();
    device.set_id(id);
    device.set_health(healthy ? "Healthy" : "Unhealthy");
  }
  return list;
}

void write_extras(const ContainerExtras& extras, v1beta1::AllocateResponse::Container& container) {
  for (const HostPath& path : extras.devices) {
    auto& device = *container.add_devices();
    device.set_host_path(path.on_host.string());
    device.set_container_path(path.in_container.string());
    device.set_permissions(path.writable ? "rw" : "r");
  }
  for (const HostPath& path : extras.mounts) {
    auto& mount = *container.add_mounts();
    mount.set_host_path(path.on_host.string());
    mount.set_container_path(path.in_container.string());
    mount.set_read_only(!path.writable);
  }
  for (const std::string& name : extras.cdi_devices) container.add_cdi_devices()->set_name(name);
  container.mutable_envs()->insert(extras.variables.begin(), extras.variables.end());
}

template <typename Work>
grpc::Status status_of(const Work& work) {
  try {
    work();
    return grpc::Status::OK;
  } catch (const std::exception& error) {
    spdlog::warn("a container cannot start: {}", error.what());
    return {grpc::StatusCode::FAILED_PRECONDITION, fmt::format("cellshare: {}", error.what())};
  }
}

}  // namespace

// One socket, served to one run of kubelet.
class DevicePlugin::Session final : public v1beta1::DevicePlugin::Service {
 public:
  explicit Session(const DevicePlugin& plugin)
      : plugin_(plugin), socket_(plugin.folder_ / plugin.socket_) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort("unix:" + socket_.string(), grpc::InsecureServerCredentials());
    builder.RegisterService(this);
    server_ = builder.BuildAndStart();
    if (!server_) reject("cannot listen on {}", socket_.string());
  }

  ~Session() override {
    stop_.request_stop();
    server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
  }

  // Kubelet deletes the socket when it starts, and hangs up when it ends.
  bool alive() const {
    std::error_code ignored;
    const bool awaited = !watched_ && std::chrono::steady_clock::now() < began_ + kWatchPatience;
    return (watchers_ > 0 || awaited) && std::filesystem::exists(socket_, ignored);
  }

  grpc::Status GetDevicePluginOptions(grpc::ServerContext* /*context*/,
                                      const v1beta1::Empty* /*request*/,
                                      v1beta1::Options* options) override {
    write_options(*options);
    return grpc::Status::OK;
  }

  grpc::Status ListAndWatch(grpc::ServerContext* context, const v1beta1::Empty* /*request*/,
                            grpc::ServerWriter<v1beta1::DeviceList>* writer) override {
    ++watchers_;
    watched_ = true;
    std::optional<std::uint64_t> written;
    do {
      const std::uint64_t changes = plugin_.changes_;
      if (std::exchange(written, changes) != changes && !writer->Write(list_of(plugin_.devices())))
        break;
    } while (pause_for(stop_.get_token(), kCheckWatcherEvery) && !context->IsCancelled());
    --watchers_;
    return grpc::Status::OK;
  }

  grpc::Status GetPreferredAllocation(grpc::ServerContext* /*context*/,
                                      const v1beta1::PreferenceRequest* request,
                                      v1beta1::PreferenceResponse* response) override {
    return status_of([&] {
      for (const auto& container : request->containers()) {
        const auto chosen = plugin_.handler_.prefer(
            {{container.available().begin(), container.available().end()},
             {container.must_include().begin(), container.must_include().end()},
             static_cast<std::size_t>(container.size())},
            stop_.get_token());
        response->add_containers()->mutable_ids()->Add(chosen.begin(), chosen.end());
      }
    });
  }

  grpc::Status Allocate(grpc::ServerContext* /*context*/, const v1beta1::AllocateRequest* request,
                        v1beta1::AllocateResponse* response) override {
    return status_of([&] {
      for (const auto& container : request->containers()) {
        write_extras(plugin_.handler_.allocate(ids_of(container)), *response->add_containers());
      }
    });
  }

  grpc::Status PreStartContainer(grpc::ServerContext* /*context*/,
                                 const v1beta1::DeviceIds* request,
                                 v1beta1::Empty* /*response*/) override {
    return status_of([&] { plugin_.handler_.pre_start(ids_of(*request), stop_.get_token()); });
  }

 private:
  const agent::DevicePlugin& plugin_;
  const std::filesystem::path socket_;
  const std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::atomic<bool> watched_ = false;
  std::atomic<int> watchers_ = 0;
  std::stop_source stop_;
  std::unique_ptr<grpc::Server> server_;
};

DevicePlugin::DevicePlugin(const std::filesystem::path& kubelet_dir, std::string socket,
                           std::string resource, DeviceHandler& handler)
    : folder_(kubelet_dir / "device-plugins"),
      socket_(std::move(socket)),
      resource_(std::move(resource)),
      handler_(handler) {}

DevicePlugin::~DevicePlugin() = default;

void DevicePlugin::offer(std::vector<OfferedDevice> devices) {
  const std::lock_guard lock(mutex_);
  if (devices == devices_) return;
  devices_ = std::move(devices);
  ++changes_;
}

std::vector<OfferedDevice> DevicePlugin::devices() const {
  const std::lock_guard lock(mutex_);
  return devices_;
}

void DevicePlugin::keep_registered() {
  if (session_ && session_->alive()) return;
  session_.reset();
  const auto kubelet = folder_ / kKubeletSocket;
  if (!std::filesystem::exists(kubelet)) {
    reject("{} does not exist; is kubelet running, and --kubelet-dir right?", kubelet.string());
  }
  auto session = std::make_unique<Session>(*this);

  v1beta1::RegisterRequest request;
  request.set_version("v1beta1");
  request.set_endpoint(socket_);
  request.set_resource_name(resource_);
  write_options(*request.mutable_options());
  grpc::ClientContext context;
  context.set_deadline(call_deadline());
  v1beta1::Empty reply;
  const auto status =
      v1beta1::Registration::NewStub(dial(kubelet))->Register(&context, request, &reply);
  if (!status.ok()) reject("cannot register at {}: {}", kubelet.string(), status.error_message());
  session_ = std::move(session);
  spdlog::info("registered with kubelet: {} of {}", devices().size(), resource_);
}

}  // namespace cellshare::agent
