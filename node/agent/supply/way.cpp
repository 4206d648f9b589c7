#include "node/agent/supply/way.hpp"

#include <fmt/format.h>

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "node/agent/supply/driver_files.hpp"

namespace cellshare::agent {
namespace {

constexpr std::size_t kFileLimitMib = 4;

// Empty if it cannot be read.
std::string host_file(const std::filesystem::path& file) try {
  return read_file(file, kFileLimitMib);
} catch (const InputError&) {
  return "";
}

std::set<std::filesystem::path> specs_in(const std::filesystem::path& folder) {
  std::set<std::filesystem::path> files;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::filesystem::path& file = entry.path();
    if ((file.extension() == ".yaml" || file.extension() == ".json") &&
        !file.filename().native().starts_with("cellshare-"))
      files.insert(file);
  }
  return files;
}

}  // namespace

Way WayFinder::find(const Hardware& hardware, const std::optional<ContainerRuntime>& runtime) {
  const ContainerRuntime known = runtime.value_or(ContainerRuntime{});
  const auto may_be = [&](DriverSource source) {
    return options_.source == DriverSource::kAuto || options_.source == source;
  };
  if (known.has_cdi && may_be(DriverSource::kSpec)) {
    if (auto way = by_spec(hardware)) return std::move(*way);
  }
  // The toolkit knows more of the driver than we do, such as its graphics libraries.
  const bool variable_works = (!runtime || known.nvidia_is_default) && !variable_is_ignored() &&
                              gke_folders(host_, options_.driver_dir).empty();
  if (options_.source == DriverSource::kFiles ||
      (may_be(DriverSource::kFiles) && !variable_works)) {
    if (auto way = by_files(hardware, known)) return std::move(*way);
  }
  return {.edits = known.has_cdi ? std::optional(cdi::nothing()) : std::nullopt,
          .description = known.nvidia_is_default && variable_works
                             ? "from NVIDIA's runtime, by NVIDIA_VISIBLE_DEVICES"
                             : "only if NVIDIA's runtime acts on their NVIDIA_VISIBLE_DEVICES"};
}

std::optional<Way> WayFinder::by_spec(const Hardware& hardware) {
  // A spec in the first is written at each boot, and one in the second by hand.
  for (const auto& [seen, name] : {std::pair(options_.cdi_dir, "/var/run/cdi"),
                                   std::pair(host_.root / "etc/cdi", "/etc/cdi")}) {
    for (const auto& file : specs_in(seen)) {
      std::pair now(host_file(file), hardware.driver_version());
      Reading& reading = readings_[file];
      if (reading.of != now) reading = {now, cdi::driver_edits(now.first, now.second)};
      if (!reading.edits) continue;
      return Way{.source = DriverSource::kSpec,
                 .edits = reading.edits,
                 .description = fmt::format("through CDI, as the toolkit's {}/{} has it", name,
                                            file.filename().string())};
    }
  }
  return std::nullopt;
}

std::optional<Way> WayFinder::by_files(const Hardware& hardware,
                                       const ContainerRuntime& runtime) const {
  Way way{.source = DriverSource::kFiles,
          .folders = gke_folders(host_, options_.driver_dir),
          .files = driver_files(host_, hardware.libraries)};
  if (way.folders.empty() && way.files.empty()) return std::nullopt;
  const std::filesystem::path from =
      way.files.empty() ? options_.driver_dir : way.files.front().on_host.parent_path();
  way.description =
      fmt::format("{}as mounts from {}", runtime.has_cdi ? "through CDI, " : "", from.string());
  // Triton, and so torch.compile, does not ask the linker, but only its cache.
  if (!way.files.empty())
    way.variables["TRITON_LIBCUDA_PATH"] = way.files.front().in_container.parent_path();
  if (runtime.has_cdi) {
    way.folders.insert(way.folders.end(), way.files.begin(), way.files.end());
    way.edits = cdi::mounting(std::exchange(way.folders, {}));
    way.files.clear();
  } else if (runtime.has_nvidia && !variable_is_ignored()) {
    // For a pod with NVIDIA's RuntimeClass the toolkit makes links there, and fails on a mount.
    std::erase_if(way.files, [&](const HostPath& each) {
      return from.native().ends_with(each.in_container.parent_path().native());
    });
  }
  return way;
}

// In the mode `cdi`, NVIDIA's runtime looks a UUID up in a spec that may not have it.
bool WayFinder::variable_is_ignored() const {
  for (const char* file : {"usr/local/nvidia/toolkit/.config/nvidia-container-runtime/config.toml",
                           "etc/nvidia-container-runtime/config.toml"}) {
    const std::string config = host_file(host_.root / file);
    if (config.empty()) continue;
    return std::ranges::any_of(lines(config), [](std::string_view line) {
      const auto words = tokens(line, " \t=\"'");
      return words.size() >= 2 &&
             ((words[0] == "accept-nvidia-visible-devices-envvar-when-unprivileged" &&
               words[1] == "false") ||
              (words[0] == "mode" && words[1] == "cdi"));
    });
  }
  return false;
}

}  // namespace cellshare::agent
