#include "node/agent/supply/cdi.hpp"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "base/file.hpp"
#include "base/json_writer.hpp"
#include "node/agent/gpus/kernel_files.hpp"

namespace cellshare::agent::cdi {
namespace {

constexpr const char* kKind = "sharedgpu.io/cellshare";
constexpr std::string_view kVariable = "NVIDIA_VISIBLE_DEVICES=";

// Or NVIDIA's runtime would add the driver again, or fail to find a CDI device of that name.
std::string no_variable() {
  return fmt::format("{}void", kVariable);
}

// Hooks and mounts hold only strings and lists of strings, but for a hook's timeout.
OrderedJson entries_of(const YAML::Node& list, std::initializer_list<const char*> fields) {
  auto entries = OrderedJson::array();
  for (const YAML::Node& item : list) {
    OrderedJson& entry = entries.emplace_back(OrderedJson::object());
    for (const char* field : fields) {
      const YAML::Node value = item[field];
      if (!value || value.IsNull()) continue;
      entry[field] = value.IsSequence() ? OrderedJson(value.as<std::vector<std::string>>())
                                        : OrderedJson(value.as<std::string>());
    }
    if (item["timeout"]) entry["timeout"] = item["timeout"].as<int>();
  }
  return entries;
}

std::filesystem::path spec_file(const std::filesystem::path& folder, std::string_view device) {
  return folder / fmt::format("cellshare-{}.json", device);
}

}  // namespace

// Device nodes are left to the slot, which has the ones that exist now.
std::optional<Edits> driver_edits(const std::string& spec, std::string_view driver_version) try {
  const YAML::Node document = YAML::Load(spec);
  if (!document["kind"].as<std::string>().ends_with("nvidia.com/gpu")) return std::nullopt;
  const YAML::Node common = document["containerEdits"];
  const OrderedJson mounts =
      entries_of(common["mounts"], {"hostPath", "containerPath", "options", "type"});
  const auto is_cuda =
      [library = fmt::format("/libcuda.so.{}", driver_version)](const OrderedJson& mount) {
        return mount.contains("hostPath") && mount["hostPath"].is_string() &&
               mount["hostPath"].get<std::string>().ends_with(library);
      };
  if (std::ranges::none_of(mounts, is_cuda)) return std::nullopt;
  std::vector<std::string> variables;
  for (const YAML::Node& each : common["env"]) {
    if (!each.Scalar().starts_with(kVariable)) variables.push_back(each.as<std::string>());
  }
  variables.push_back(no_variable());
  return dump_json({{"env", variables},
                    {"hooks", entries_of(common["hooks"], {"hookName", "path", "args", "env"})},
                    {"mounts", mounts}});
} catch (const YAML::Exception&) {  // somebody else's, or still being written
  return std::nullopt;
}

Edits mounting(const std::vector<HostPath>& mounts) {
  OrderedJson edits{{"env", {no_variable()}}};
  for (const HostPath& each : mounts) {
    edits["mounts"].push_back({{"hostPath", each.on_host},
                               {"containerPath", each.in_container},
                               {"options", {"ro", "nosuid", "nodev", "bind"}}});
  }
  return dump_json(edits);
}

// A device without any edit is invalid.
Edits nothing() {
  return R"({"env":["CELLSHARE_CDI=1"]})";
}

Edits device_nodes(const std::filesystem::path& folder,
                   const std::vector<std::filesystem::path>& files) {
  if (files.empty()) return nothing();
  OrderedJson edits;
  for (const auto& file : files) {
    edits["deviceNodes"].push_back(
        {{"path", "/dev" / file}, {"hostPath", folder / file}, {"permissions", "rw"}});
  }
  return dump_json(edits);
}

std::string device_name(std::string_view device) {
  return fmt::format("{}={}", kKind, device);
}

void publish(const std::filesystem::path& folder, std::string_view device, const Edits& edits) {
  const OrderedJson entry{{"name", device}, {"containerEdits", OrderedJson::parse(edits)}};
  const std::string spec = dump_json(
      {{"cdiVersion", "0.5.0"}, {"kind", kKind}, {"devices", OrderedJson::array({entry})}});
  if (kernel_text(spec_file(folder, device)) == spec) return;
  std::filesystem::create_directories(folder);
  replace_file(spec_file(folder, device), spec);
}

void withdraw(const std::filesystem::path& folder, std::string_view device) {
  std::filesystem::remove(spec_file(folder, device));
}

}  // namespace cellshare::agent::cdi
