#include "tests/node/agent/gpus/stand_in.hpp"

namespace cellshare::agent {

using DeviceFiles = std::vector<std::filesystem::path>;

TEST_CASE_FIXTURE(StandIn, "discovery waits through each stage of a driver's installation") {
  Gpus gpus(paths);
  CHECK(gpus.discover() == Hardware{});
  CHECK_CONTAINS(gpus.why_none(), "not installed");
  put("lib/libnvidia-ml.so.1", read_file(FAKE_NVML_FILE, 64).substr(0, 8192));
  CHECK(gpus.discover() == Hardware{});
  CHECK_CONTAINS(gpus.why_none(), "is incomplete");
  machine["loaded"] = false;
  install_nvidia(2);
  CHECK(gpus.discover() == Hardware{});
  CHECK_CONTAINS(gpus.why_none(), "Driver Not Loaded");

  for (const bool loaded : {true, false, true}) {
    machine["loaded"] = loaded;
    save();
    const Hardware found = gpus.discover();
    REQUIRE(found.gpus.size() == 2);
    CHECK(found.gpus[1].device.healthy == loaded);
    CHECK(gpus.why_none().empty() == loaded);
    CHECK(gpus.measure().at(1).utilization.has_value() == loaded);
  }
}

TEST_CASE_FIXTURE(StandIn, "an NVIDIA GPU is described, and survives the annotation") {
  gpu(0) = {{"model", "NVIDIA A30"}, {"memoryBytes", 24 * kGiB}, {"minor", 5}};
  const auto instance = [](const char* uuid, const char* profile, int gi, int ci) {
    return nlohmann::json{
        {"uuid", uuid}, {"profile", profile}, {"memoryBytes", 20 * kGiB}, {"gi", gi}, {"ci", ci}};
  };
  gpu(1)["mig"] = {instance("MIG-a", "1c.3g.20gb", 1, 0), nullptr,
                   instance("MIG-b", "2c.3g.20gb", 1, 1), instance("MIG-c", "3g.20gb", 2, 0)};
  put("proc/driver/nvidia-caps/mig-minors",
      "config 1\ngpu0/gi1/access 12\ngpu1/gi1/access 147\ngpu1/gi1/ci0/access 148\n"
      "gpu1/gi1/ci1/access 149\n");
  for (const int minor : {147, 148, 149})
    put(fmt::format("dev/nvidia-caps/nvidia-cap{}", minor), "");
  install_nvidia(2);
  put("sys/bus/pci/devices/0000:10:00.0/numa_node", "1\n");
  put("dev/nvidia-uvm", "");
  const Hardware found = Gpus(paths).discover();
  REQUIRE(found.gpus.size() == 2);
  CHECK(found.gpus[0].device ==
        GpuDevice{0, "GPU-0", "NVIDIA A30", 24 * kGiB - 256 * kMiB, true, 1});
  CHECK(found.gpus[0].device_files == DeviceFiles{"nvidia5", "nvidiactl", "nvidia-uvm"});
  CHECK(found.gpus[1].device.mig_instances ==
        std::vector<MigInstance>{
            {"MIG-a", "1c.3g.20gb", 10 * kGiB}, {"MIG-b", "2c.3g.20gb", 10 * kGiB}, {"MIG-c"}});
  CHECK(found.gpus[1].instances.at(1).capabilities ==
        DeviceFiles{"nvidia-caps/nvidia-cap147", "nvidia-caps/nvidia-cap149"});
  CHECK_FALSE(found.gpus[1].device.offered());
  CHECK(read_inventory(describe_as_json(found)) ==
        std::vector{found.gpus[0].device, found.gpus[1].device});
  CHECK_CONTAINS(describe(found), "/dev/nvidia5 /dev/nvidiactl");
}

TEST_CASE_FIXTURE(StandIn, "a pair scores its live NVLinks, else its PCIe level") {
  gpu(0)["nvlinks"] = {1, nullptr, 1};
  gpu(1)["nvlinks"] = {0, 0, nullptr};
  gpu(2)["nvlinks"] = {"switch", "switch", "switch", "switch"};
  gpu(3)["nvlinks"] = {"switch", "switch", "switch"};
  gpu(5)["pcie"] = {"SYS", "NODE", "PHB", "PXB", "PIX"};
  install_nvidia(6);
  const LinkMatrix links = Gpus(paths).discover().links;
  CHECK(links.at(0, 1) == 200);
  CHECK(links.at(2, 3) == 300);
  CHECK(links.at(1, 2) == 20);
  for (int other = 0; other < 5; ++other) CHECK(links.at(other, 5) == 10 * (other + 1));
}

TEST_CASE_FIXTURE(StandIn, "a critical Xid fails a GPU, and a program's error does not") {
  install_nvidia(2);
  Gpus gpus(paths);
  gpus.discover();
  gpu(0)["xids"] = {8, 11, 13, 25, 31, 32, 39, 40, 41, 43, 63, 69, 92, 93, 94, 109};
  gpu(1)["xids"] = {31, 48};
  save();
  const Hardware found = gpus.discover();
  CHECK(found.gpus.at(0).device.healthy);
  CHECK_FALSE(found.gpus.at(1).device.healthy);
  CHECK_CONTAINS(found.gpus.at(1).fault, "Xid 48");
  CHECK(gpus.discover() == found);
}

TEST_CASE_FIXTURE(StandIn, "failures outlast the agent, until the driver or the node starts anew") {
  paths.state = root / "state";
  put("proc/sys/kernel/random/boot_id", "first\n");
  const auto after_restart = [&] {
    save();
    std::string health;
    for (const GpuDevice& each : Gpus(paths).discover().devices())
      health += fmt::format("{}:{} ", each.uuid, each.healthy);
    return health;
  };
  gpu(1)["xids"] = {48};
  install_nvidia(3);
  CHECK(after_restart() == "GPU-0:true GPU-1:false GPU-2:true ");
  gpu(1).erase("xids");
  machine["gpus"].erase(0);
  CHECK(after_restart() == "GPU-0:false GPU-1:false GPU-2:true ");
  machine["loaded"] = false;
  CHECK(after_restart() == "GPU-0:false GPU-1:false GPU-2:false ");
  machine["loaded"] = true;
  put("proc/sys/kernel/random/boot_id", "second\n");
  gpu(1)["xids"] = {79};
  CHECK(after_restart() == "GPU-1:true GPU-2:false ");

  gpu(1).erase("xids");
  save();
  Gpus gpus(paths);
  for (const bool loaded : {true, false, true}) {
    machine["loaded"] = loaded;
    save();
    gpus.discover();
  }
  CHECK(gpus.discover().gpus.at(1).device.healthy);
}

TEST_CASE_FIXTURE(StandIn, "a GPU that is lost keeps its place and its links, and may return") {
  gpu(0)["nvlinks"] = {1};
  gpu(1)["nvlinks"] = {0};
  install_nvidia(3);
  Gpus gpus(paths);
  const Hardware before = gpus.discover();
  const nlohmann::json whole = machine;
  gpu(1)["lost"] = true;
  save();
  Hardware expected = before;
  expected.gpus.at(1).device.healthy = false;
  expected.gpus.at(1).fault = "cannot read the GPU: GPU is lost";
  CHECK(gpus.discover() == expected);

  const Hardware after_restart = Gpus(paths).discover();
  CHECK_FALSE(after_restart.gpus.at(1).device.healthy);
  CHECK(after_restart.gpus.at(2) == before.gpus[2]);
  machine = whole;
  save();
  CHECK(gpus.discover() == before);
}

TEST_CASE_FIXTURE(StandIn, "AMD GPUs come from KFD's topology, and are never renumbered") {
  add_amd(0, 0xF00D'0000'0000'0001);
  add_amd(1, 2);
  add_amd(2, 0, 1);
  add_amd(3, 4, 1);
  put(kfd_node(0) + "/io_links/0/properties", "type 2\nnode_to 3\n");
  put(kfd_node(0) + "/p2p_links/0/properties", "type 11\nnode_to 2\n");
  Gpus gpus(paths);
  Hardware expected = gpus.discover();
  REQUIRE(expected.gpus.size() == 4);
  CHECK(expected.gpus[0].device ==
        GpuDevice{0, "GPU-f00d000000000001", "AMD Instinct MI210", 64 * kGiB, true, 0});
  CHECK(expected.gpus[2].device.uuid.empty());
  CHECK(expected.gpus[1].device_files == DeviceFiles{"dri/renderD129", "kfd", "dri/card2"});
  CHECK(expected.links.at(0, 1) == 100);
  CHECK(expected.links.at(0, 2) == 10);
  CHECK(expected.links.at(2, 3) == 20);

  std::filesystem::remove_all(root / kfd_node(1));
  expected.gpus[1].device.healthy = false;
  expected.gpus[1].fault = "the driver no longer lists it";
  CHECK(gpus.discover() == expected);
  std::filesystem::remove_all(root / amd_board(3));
  for (int look = 0; look < 2; ++look) {
    const FoundGpu gone = gpus.discover().gpus.at(3);
    CHECK_FALSE(gone.device.healthy);
    CHECK(gone.device.model == "AMD Instinct MI210");
  }
}

TEST_CASE_FIXTURE(StandIn, "partitions that repeat one id are listed without it") {
  add_amd(0, 7);
  add_amd(1, 7);
  const auto listed = read_inventory(describe_as_json(Gpus(paths).discover()));
  REQUIRE(listed.size() == 2);
  CHECK(listed[0].uuid.empty());
}

TEST_CASE_FIXTURE(StandIn, "the list of fatal Xids is a setting, also for those that are stored") {
  paths.state = root / "state";
  put("state/xids", "boot \n\nGPU-0 48\nGPU-1 8");  // as format 1 has it
  gpu(2)["xids"] = {94};
  install_nvidia(3);
  const auto health = [&](std::vector<std::uint64_t> fatal) {
    std::string text;
    for (const GpuDevice& each : Gpus(paths, std::move(fatal)).discover().devices())
      text += each.healthy ? '+' : '-';
    return text;
  };
  CHECK(health(reset_xids()) == "-++");
  CHECK(health({94}) == "++-");
}

TEST_CASE_FIXTURE(StandIn, "a GPU is sound after its release, unless the driver says otherwise") {
  paths.state = root / "state";
  for (int index = 0; index < 3; ++index) gpu(index)["xids"] = {48};
  gpu(1)["recoveryAction"] = gpu(2)["recoveryAction"] = 1;
  install_nvidia(3);
  {
    Gpus gpus(paths);
    CHECK(std::ranges::none_of(gpus.discover().devices(), &GpuDevice::healthy));
    gpus.release();
  }
  for (int index = 0; index < 3; ++index) gpu(index).erase("xids");
  gpu(1)["recoveryAction"] = 0;
  save();
  const auto after = Gpus(paths).discover().devices();
  CHECK(after.at(0).healthy);
  CHECK(after.at(1).healthy);
  CHECK_FALSE(after.at(2).healthy);
}

TEST_CASE_FIXTURE(StandIn, "a GPU that reports no memory has the node's") {
  gpu(0) = {{"model", "NVIDIA GB10"}, {"memoryBytes", 0}};
  install_nvidia(1);
  put("proc/meminfo", "MemTotal:       125513944 kB\nMemFree: 1 kB\n");
  CHECK(Gpus(paths).discover().gpus.at(0).device.memory_bytes == 125513944LL * 1024);
}

TEST_CASE_FIXTURE(StandIn, "the operator's driver is found with its own device files") {
  install_nvidia(1);
  paths.nvml_folders.clear();
  paths.root = root / "host";
  put("host/run/nvidia/driver/usr/lib64/libnvidia-ml.so.1", read_file(FAKE_NVML_FILE, 64));
  put("host/run/nvidia/driver/dev/nvidiactl", "");
  const Hardware found = Gpus(paths).discover();
  CHECK(found.libraries == root / "host/run/nvidia/driver/usr/lib64");
  CHECK(found.dev == root / "host/run/nvidia/driver/dev");
}

TEST_CASE_FIXTURE(StandIn, "AMD's GPUs are numbered by address, and virtual functions are named") {
  add_amd(0, 1);
  add_amd(1, 2);
  std::filesystem::rename(root / kfd_node(0), root / kfd_node(5));
  std::filesystem::remove(root / amd_board(1) / "product_name");
  put(kfd_node(1) + "/properties",
      read_file(root / kfd_node(1) / "properties", 1) + "device_id 29877\n");
  const auto found = Gpus(paths).discover().devices();
  CHECK(found.at(0).uuid == "GPU-0000000000000001");
  CHECK(found.at(1).model == "AMD Instinct MI300X VF");
}

}  // namespace cellshare::agent
