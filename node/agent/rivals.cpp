#include "node/agent/rivals.hpp"

#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>

#include "platform/kube/list.hpp"

namespace cellshare::agent {
namespace {

constexpr auto kDaemonSetsLastFor = std::chrono::seconds(30);

bool mentions(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return text.find(word) != text.npos; });
}

// Without its registry and tag, which say "nvidia" for network plugins and "amd64" for anything.
std::string_view image_name(JsonView container) {
  std::string_view image = container["image"].text();
  image.remove_prefix(image.rfind('/') + 1);
  return image.substr(0, image.find_first_of(":@"));
}

// Whether a DaemonSet's selectors allow the node, now or once its GPUs have been labelled.
class Reach {
 public:
  Reach(const NodeState& node, bool nvidia) : node_(node), nvidia_(nvidia) {}

  bool allows(JsonView spec) const {
    const auto equals = [&](const auto& each) {
      return meets(each.first, "In", {each.second.text()});
    };
    const auto holds = [&](JsonView each) {
      return meets(each["key"].text(), each["operator"].text(),
                   each["values"].texts().value_or(std::vector<std::string_view>{}));
    };
    const auto terms = spec["affinity"]["nodeAffinity"]
                           ["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
                               .items();
    return std::ranges::all_of(spec["nodeSelector"].members(), equals) &&
           (terms.empty() || std::ranges::any_of(terms, [&](JsonView term) {
              return std::ranges::all_of(term["matchExpressions"].items(), holds);
            }));
  }

 private:
  bool meets(std::string_view key, std::string_view test,
             const std::vector<std::string_view>& values) const {
    const bool negated = test == "NotIn" || test == "DoesNotExist";
    const auto label = node_.labels.find(key);
    if (label == node_.labels.end())
      return negated || (nvidia_ ? mentions(key, {"nvidia.com/", "10de"})
                                 : mentions(key, {"amd-", "amd.com/", "1002"}));
    const bool listed =
        test != "In" && test != "NotIn" ? true : std::ranges::count(values, label->second) > 0;
    return listed != negated;
  }

  const NodeState& node_;
  bool nvidia_;
};

bool is_gpu_plugin(JsonView pod) {
  if (pod["metadata"]["labels"]["app.kubernetes.io/name"].text() == "cellshare") return false;
  const auto mounts = [&](std::string_view folder) {
    return std::ranges::any_of(pod["spec"]["volumes"].items(), [&](JsonView volume) {
      return mentions(volume["hostPath"]["path"].text(), {folder});
    });
  };
  return std::ranges::any_of(pod["spec"]["containers"].items(), [&](JsonView container) {
    const std::string_view image = image_name(container);
    // NVIDIA's DRA driver may run for compute domains alone, and then has no such container.
    if (container["name"].text() == "gpus" && mounts("plugins_registry")) return true;
    const bool for_gpus =
        image == "k8s-device-plugin" || mentions(image, {"gpu", "hami", "nvidia-device"});
    return for_gpus && !mentions(image, {"intel", "kubevirt"}) && mounts("device-plugins");
  });
}

// One that was killed leaves its file.
bool is_listening(const std::filesystem::path& file) {
  sockaddr_un address{.sun_family = AF_UNIX};
  file.native().copy(std::data(address.sun_path), sizeof address.sun_path - 1);
  const int client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const bool answers = connect(client, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  close(client);
  return answers;
}

GpuPlugin plugin_for(bool nvidia) {
  return nvidia ? GpuPlugin::kNvidia : GpuPlugin::kAmd;
}

}  // namespace

// One vendor's plugin often idles on the other's nodes.
GpuPlugin gpu_plugin_in(JsonView pod) {
  const auto is_amds = [](JsonView container) {
    return mentions(container["image"].text(), {"rocm", "amdgpu", "amd-gpu"});
  };
  if (!is_gpu_plugin(pod)) return GpuPlugin::kNone;
  return plugin_for(std::ranges::none_of(pod["spec"]["containers"].items(), is_amds));
}

std::string vendor_socket(const std::filesystem::path& kubelet_dir, bool nvidia) {
  std::error_code ignored;
  for (const auto& entry :
       std::filesystem::directory_iterator(kubelet_dir / "device-plugins", ignored)) {
    std::string name = entry.path().filename();
    const bool is_vendors =
        nvidia ? mentions(name, {"nvidia-gpu", "nvidia-mig-", "nvidia.sock", "nvidiaGPU"})
               : name.starts_with("amd.com_");
    if (is_vendors && is_listening(entry.path())) return name;
  }
  return "";
}

std::string Rivals::find(const NodeState& node, const std::vector<NodePod>& pods, bool nvidia,
                         const std::stop_token& stop) {
  if (const auto pod = std::ranges::find(pods, plugin_for(nvidia), &NodePod::gpu_plugin);
      pod != pods.end())
    return fmt::format("pod {}/{}", pod->space, pod->name);
  if (std::chrono::system_clock::now() > node.created + new_for_) return "";
  const auto now = std::chrono::steady_clock::now();
  if (!daemon_set_ || node.labels != labels_ || now > listed_ + kDaemonSetsLastFor) {
    daemon_set_ = find_daemon_set(node, nvidia, stop);
    labels_ = node.labels;
    listed_ = now;
  }
  return *daemon_set_;
}

std::string Rivals::find_daemon_set(const NodeState& node, bool nvidia,
                                    const std::stop_token& stop) {
  std::string found;
  const auto consider = [&](JsonView set) {
    const JsonView pod = set["spec"]["template"];
    if (gpu_plugin_in(pod) != plugin_for(nvidia) || !Reach(node, nvidia).allows(pod["spec"]))
      return;
    found = fmt::format("DaemonSet {}/{}", set["metadata"]["namespace"].text(),
                        set["metadata"]["name"].text());
  };
  try {
    kube::list_all(api_, "/apis/apps/v1/daemonsets", "", consider, stop);
  } catch (const kube::Setback& refusal) {
    if (refusal.status != 403) throw;
    if (!daemon_set_)
      spdlog::warn("cannot see whether another GPU plugin is coming: {}", refusal.what());
  }
  return found;
}

}  // namespace cellshare::agent
