#include "node/agent/kubelet/container_runtime.hpp"

#include <container_runtime.grpc.pb.h>

#include <algorithm>

#include "base/json.hpp"
#include "node/agent/kubelet/channel.hpp"

namespace cellshare::agent {
namespace {

// containerd 1.6 lists no folders, and its later versions may leave out the switch when it is on.
ContainerRuntime read_containerd(JsonView config) {
  const auto is_ours = [](JsonView folder) {
    return folder.text().find("/run/cdi") != std::string::npos;
  };
  ContainerRuntime read{.has_cdi = config["enableCDI"].boolean() != false &&
                                   std::ranges::any_of(config["cdiSpecDirs"].items(), is_ours)};
  for (const auto& [name, handler] : config["containerd"]["runtimes"].members()) {
    if (handler["options"].field("BinaryName").text().find("nvidia") == std::string::npos) continue;
    read.has_nvidia = true;
    if (name == config["containerd"]["defaultRuntimeName"].text()) read.nvidia_is_default = true;
  }
  return read;
}

std::optional<ContainerRuntime> ask_at(const std::filesystem::path& socket) {
  if (std::error_code ignored; !exists(socket, ignored)) return std::nullopt;
  const auto service = runtime::v1::RuntimeService::NewStub(dial(socket));
  grpc::ClientContext first;
  grpc::ClientContext second;
  for (auto* context : {&first, &second}) context->set_deadline(call_deadline());

  runtime::v1::VersionResponse version;
  if (!service->Version(&first, {}, &version).ok()) return std::nullopt;
  if (version.runtime_name() == "cri-o") return ContainerRuntime{.is_crio = true, .has_cdi = true};
  runtime::v1::StatusRequest request;
  request.set_verbose(true);
  runtime::v1::StatusResponse status;
  if (version.runtime_name() != "containerd" || !service->Status(&second, request, &status).ok() ||
      !status.info().contains("config"))
    return std::nullopt;
  return read_containerd(JsonParser().parse(status.info().at("config")));
}

}  // namespace

std::optional<ContainerRuntime> ask_runtime(const std::filesystem::path& root,
                                            const std::filesystem::path& socket) {
  if (!socket.empty()) return ask_at(socket);
  // A distribution's own goes first, since Docker may have put another containerd beside it.
  for (const char* usual : {"run/k3s/containerd/containerd.sock", "run/k0s/containerd.sock",
                            "var/snap/microk8s/common/run/containerd.sock", "run/crio/crio.sock",
                            "run/containerd/containerd.sock"}) {
    if (const auto answer = ask_at(root / usual)) return answer;
  }
  return std::nullopt;
}

}  // namespace cellshare::agent
