#include "node/agent/supply/way.hpp"

#include "base/text.hpp"
#include "tests/node/agent/gpus/stand_in.hpp"

namespace cellshare::agent {
namespace {

constexpr const char* kSpec = R"(---
cdiVersion: 0.5.0
kind: management.nvidia.com/gpu
devices:
- {name: all, containerEdits: {deviceNodes: [{path: /dev/nvidia0}]}}
containerEdits:
  deviceNodes: [{path: /dev/nvidiactl}]
  hooks:
  - {hookName: createContainer, path: /usr/bin/nvidia-cdi-hook, args: [chmod, --mode, "755"], timeout: 5}
  mounts:
  - {hostPath: /usr/lib64/libcuda.so.570.86, containerPath: /usr/lib64/libcuda.so.570.86, options: [ro, bind]}
)";

struct Platform : StandIn {
  Hardware hardware{.driver = "NVIDIA 570.86", .libraries = root / "usr/lib64"};
  std::optional<ContainerRuntime> runtime = ContainerRuntime{};
  SupplyOptions options{.cdi_dir = root / "cdi"};

  Platform() {
    paths.root = root / "";
    for (const char* file : {"usr/lib64/libcuda.so.1", "usr/lib64/libc.so.6",
                             "usr/lib64/libnvidia-container.so.1", "usr/bin/nvidia-smi"})
      put(file, "");
  }

  Way way() const { return WayFinder(paths, options).find(hardware, runtime); }
  void harden() const {
    put("etc/nvidia-container-runtime/config.toml",
        "accept-nvidia-visible-devices-envvar-when-unprivileged = false\r\n");
  }
};

}  // namespace

TEST_CASE_FIXTURE(Platform, "the toolkit's spec gives its mounts and hooks, and no GPU") {
  runtime->has_cdi = true;
  put("cdi/broken.yaml", "[}");
  put("cdi/intel.json", R"({"kind":"intel.com/gpu"})");
  SUBCASE("as written") {
    put("cdi/management.nvidia.com-gpu.yaml", kSpec);
  }
  SUBCASE("as edited by hand") {
    put("etc/cdi/nvidia.yaml", "\xEF\xBB\xBF" + replaced(kSpec, "\n", "\r\n"));
  }
  REQUIRE(way().source == DriverSource::kSpec);
  const auto edits = nlohmann::json::parse(way().edits.value());
  CHECK(edits["env"].dump() == R"(["NVIDIA_VISIBLE_DEVICES=void"])");
  CHECK(edits["hooks"][0]["args"][2] == "755");
  CHECK(edits["hooks"][0]["timeout"] == 5);
  CHECK(edits["mounts"].size() == 1);
  CHECK_FALSE(edits.contains("deviceNodes"));
}

TEST_CASE_FIXTURE(Platform, "a spec is passed over if it cannot work") {
  put("cdi/nvidia.yaml", kSpec);
  SUBCASE("the runtime has no CDI") {
    CHECK_FALSE(way().edits);
  }
  SUBCASE("it is for the last driver") {
    runtime->has_cdi = true;
    hardware.driver = "NVIDIA 580.65";
    CHECK_CONTAINS(way().edits.value(), "/usr/lib/libcuda.so.1");
  }
  CHECK(way().source == DriverSource::kFiles);
}

TEST_CASE_FIXTURE(Platform, "the variable serves only where the default runtime acts on it") {
  runtime = ContainerRuntime{.has_nvidia = true, .nvidia_is_default = true};
  put("etc/nvidia-container-runtime/config.toml",
      "#accept-nvidia-visible-devices-envvar-when-unprivileged = false\nmode = \"auto\"\n");
  CHECK(way().source == DriverSource::kVariable);
  SUBCASE("it is ignored") {
    harden();
  }
  SUBCASE("it names CDI devices") {
    put("usr/local/nvidia/toolkit/.config/nvidia-container-runtime/config.toml",
        "  mode = \"cdi\"\n");
  }
  SUBCASE("it needs a RuntimeClass") {
    runtime->nvidia_is_default = false;
  }
  SUBCASE("the user says so") {
    options.source = DriverSource::kFiles;
  }
  CHECK(way().source == DriverSource::kFiles);
}

TEST_CASE_FIXTURE(Platform, "a runtime that cannot be asked is left to the variable") {
  runtime.reset();
  CHECK_CONTAINS(way().description, "only if");
  harden();
  CHECK(way().source == DriverSource::kFiles);
}

TEST_CASE_FIXTURE(Platform, "only the driver's files are mounted, clear of the toolkit's links") {
  const HostPath debian{"/usr/lib64/libcuda.so.1", "/usr/lib/libcuda.so.1"};
  const HostPath red_hat{"/usr/lib64/libcuda.so.1", "/usr/lib64/libcuda.so.1"};
  const HostPath smi{"/usr/bin/nvidia-smi", "/usr/bin/nvidia-smi"};
  CHECK(way().files == std::vector{debian, red_hat, smi});
  runtime->has_nvidia = true;
  CHECK(way().files == std::vector{debian, smi});
}

}  // namespace cellshare::agent
