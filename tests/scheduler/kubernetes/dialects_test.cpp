#include <nlohmann/json.hpp>

#include "scheduler/kubernetes/dialects/translation.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"
#include "scheduler/report/wording.hpp"
#include "scheduler/server/admission/admission.hpp"
#include "tests/support.hpp"

namespace cellshare::testing {
namespace {

using Strings = std::map<std::string, std::string>;

struct Manifest {
  Strings limits;  // of its container "main"
  Strings annotations;
  std::string means;  // its request or its refusal, and then each warning
  Strings second;     // the limits of its container "second"
  std::string scheduler = "default-scheduler";
};

std::string outcome_of(const Manifest& manifest, const std::vector<std::string>& dialects) try {
  using Json = nlohmann::json;
  const auto container = [](const char* name, const Strings& limits) {
    return Json{{"name", name}, {"resources", {{"limits", limits}, {"requests", limits}}}};
  };
  const Json before{
      {"metadata", {{"namespace", "ml"}, {"annotations", manifest.annotations}}},
      {"spec",
       {{"schedulerName", manifest.scheduler},
        {"containers",
         {container("main", manifest.limits), container("second", manifest.second)}}}}};
  const AdmissionSettings settings{.dialects = dialects};
  std::vector<std::string> warnings;
  JsonParser parser;
  const Json after = before.patch(
      Json::parse(prepare_gpu_pod(parser.parse(before.dump()), settings, false, &warnings)));
  CHECK(prepare_gpu_pod(parser.parse(after.dump()), settings) == "[]");

  const Pod pod = read_valid_pod(parser.parse(after.dump()));
  std::string text = describe_request(pod.request, pod.typed_models);
  for (const Demand& each : pod.request.demands) {
    if (each.limit < kWholeGpu) text += fmt::format(" [limit {}]", each.limit);
  }
  if (pod.request.policy) text += fmt::format(" [{}]", policy_name(*pod.request.policy));
  for (const Json& each : after["spec"]["containers"]) {
    if (each["resources"]["limits"].contains("sharedgpu/slot"))
      text += " @" + each["name"].get<std::string>();
  }
  for (const std::string& warning : warnings) text += " ! " + warning.substr(0, warning.find(';'));
  return text;
} catch (const InputError& error) {
  const std::string message = error.what();
  return "refused: " + message.substr(0, message.find(';'));
}

void check_table(const char* dialect, const std::vector<Manifest>& table) {
  std::vector<std::string> all = dialect_names();
  std::erase(all, kVendorDialect);
  for (const Manifest& each : table) {
    CHECK(outcome_of(each, {dialect}) == each.means);
    CHECK(outcome_of(each, all) == each.means);
  }
}

}  // namespace

TEST_CASE("the vendor's form stays as it is written, whatever else is on") {
  const Strings one{{"nvidia.com/gpu", "1"}};
  const std::vector<Manifest> table{
      {one, {}, "3 of nvidia.com/gpu", {{"nvidia.com/gpu", "2"}}},
      {{{"amd.com/gpu", "2"}}, {}, "2 of amd.com/gpu"},
      {{{"nvidia.com/mig-1g.5gb", "2"}}, {}, "2 of nvidia.com/mig-1g.5gb"},
      {one, {{"sharedgpu/gpu_model", "T4"}}, "1 of nvidia.com/gpu, model T4"},
      {one, {}, "1 of nvidia.com/gpu", {}, "volcano"},
      {one, {{"scheduling.k8s.io/group-name", "g"}}, "1 of nvidia.com/gpu", {}, "volcano"},
      {one,
       {{"sharedgpu/gpu_request", "0.5"}},
       "refused: the pod has both sharedgpu/gpu_request and another plugin's GPU resource"}};
  for (const Manifest& each : table) {
    CHECK(outcome_of(each, {"vendor"}) == each.means);
    CHECK(outcome_of(each, dialect_names()) == each.means);
  }
  CHECK(outcome_of({one, {{"nvidia.com/use-gputype", "T4"}}}, dialect_names()) ==
        "1 of nvidia.com/gpu, model *T4*, not AMD*");
  CHECK(outcome_of({{{"nvidia.com/gpu", "1"}, {"nvidia.com/gpumem", "1024"}}}, dialect_names()) ==
        "a GPU, with no share booked, 1Gi of GPU memory, not AMD* @main");
}

TEST_CASE("HAMi's manifests") {
  const auto one = [](Strings more) {
    more.emplace("nvidia.com/gpu", "1");
    return more;
  };
  const Strings part = one({{"nvidia.com/gpumem", "3k"}});
  check_table(
      "hami",
      {
          {one({}), {}, "1 GPU, not AMD* @main"},
          {{{"nvidia.com/gpu", "2"}}, {}, "2 GPUs, not AMD* @main"},
          {{{"nvidia.com/gpu", "0"}}, {}, "no GPU"},
          {{}, {{"nvidia.com/use-gputype", "A100"}}, "no GPU"},
          {part, {}, "a GPU, with no share booked, 2.92Gi of GPU memory, not AMD* @main"},
          {{{"nvidia.com/gpumem", "2048"}, {"nvidia.com/gpucores", "30"}},
           {},
           "0.3 of a GPU, 2Gi of GPU memory, not AMD* [limit 300] @main"},
          {{{"nvidia.com/gpu", "2"},
            {"nvidia.com/gpumem-percentage", "50"},
            {"nvidia.com/gpucores", "30"}},
           {},
           "0.3 of each of 2 GPUs, 50% of the GPU's memory, not AMD* [limit 300] @main"},
          {one({{"nvidia.com/gpucores", "30"}}),
           {},
           "0.3 of a GPU, 100% of the GPU's memory, not AMD* [limit 300] @main"},
          {part,
           {},
           "a GPU, with no share booked, 2.92Gi of GPU memory in main; 1 GPU in second, not AMD* "
           "@main @second",
           one({})},
          {part,
           {{"nvidia.com/use-gputype", "A100, V100"}, {"nvidia.com/nouse-gputype", "PCIE"}},
           "a GPU, with no share booked, 2.92Gi of GPU memory, model *A100* or *V100*, not *PCIE* "
           "or AMD* @main"},
          {part,
           {{"hami.io/gpu-scheduler-policy", "binpack"},
            {"hami.io/node-scheduler-policy", "spread"}},
           "a GPU, with no share booked, 2.92Gi of GPU memory, not AMD* [binpack] @main ! "
           "hami.io/node-scheduler-policy is ignored"},
          {one({{"nvidia.com/priority", "1"}}),
           {},
           "1 GPU, not AMD* @main ! nvidia.com/priority is ignored"},
          {part,
           {{"nvidia.com/use-gpuuuid", "GPU-1"}},
           "refused: cellshare cannot honour nvidia.com/use-gpuuuid"},
          {one({}),
           {{"nvidia.com/use-gpuindexes", "0"}},
           "refused: cellshare cannot honour nvidia.com/use-gpuindexes"},
          {one({}),
           {{"nvidia.com/use-gputype", "NVIDIA-Tesla T4"}},
           "1 GPU, model *Tesla T4*, not AMD* @main"},
          {one({}),
           {{"hami.io/vulkan", "true"}},
           "1 GPU, not AMD* @main ! hami.io/vulkan is ignored"},
          {part,
           {{"nvidia.com/vgpu-mode", "mig"}},
           R"(refused: nvidia.com/vgpu-mode is "mig", and cellshare shares GPUs only as hami-core does)"},
          {{{"nvidia.com/gpu", "2"}},
           {{"nvidia.com/numa-bind", "true"}},
           "refused: cellshare prefers GPUs of one NUMA node, but cannot promise them"},
          {one({{"nvidia.com/gpumem", "4Gi"}}), {}, "refused: nvidia.com/gpumem counts in MiB"},
          {one({{"nvidia.com/gpucores", "150"}}),
           {},
           "refused: nvidia.com/gpucores is a percentage"},
          {part,
           {{"sharedgpu/gpu_request", "0.5"}},
           R"(refused: the pod has "sharedgpu/gpu_request" beside another system's way of saying it)"},
      });
}

TEST_CASE("KAI's manifests") {
  check_table(
      "kai",
      {
          {{},
           {{"gpu-fraction", "0.5"}},
           R"(0.5 of a GPU, not AMD* @main ! schedulerName "kai-scheduler" is replaced by kubeshare-scheduler)",
           {},
           "kai-scheduler"},
          {{},
           {{"gpu-fraction", "0.3333"}, {"gpu-fraction-num-devices", "2"}},
           "0.333 of each of 2 GPUs, not AMD* @main"},
          {{},
           {{"gpu-memory", "2000"}, {"gpu-fraction-container-name", "second"}},
           "a GPU, with no share booked, 1.95Gi of GPU memory, not AMD* @second"},
          {{{"nvidia.com/gpu", "2"}},
           {},
           R"(2 GPUs, not AMD* @main ! schedulerName "kai-scheduler" is replaced by kubeshare-scheduler)",
           {},
           "kai-scheduler"},
          {{},
           {},
           R"(no GPU ! schedulerName "kai-scheduler" is replaced by kubeshare-scheduler)",
           {},
           "kai-scheduler"},
          {{}, {{"gpu-fraction", "nan"}}, R"(refused: gpu-fraction is "nan")"},
          {{}, {{"gpu-fraction", "1.5"}}, R"(refused: gpu-fraction is "1.5")"},
          {{},
           {{"gpu-fraction", "0.5"}, {"gpu-memory", "2000"}},
           "refused: give gpu-fraction or gpu-memory, not both"},
          {{},
           {{"gpu-fraction", "0.5"}, {"gpu-fraction-container-name", "absent"}},
           R"(refused: gpu-fraction-container-name is "absent")"},
          {{{"nvidia.com/gpu", "1"}},
           {{"gpu-fraction", "0.5"}},
           "refused: the container main asks for GPUs in two ways",
           {},
           "kai-scheduler"},
      });
}

TEST_CASE("Aliyun's and Volcano's manifests") {
  check_table(
      "aliyun",
      {
          {{{"aliyun.com/gpu-mem", "2"}},
           {},
           "a GPU, with no share booked, 2Gi of GPU memory, not AMD* @main"},
          {{{"aliyun.com/gpu-mem", "8138"}},
           {},
           "refused: aliyun.com/gpu-mem is 8138, which no GPU has"},
          {{{"aliyun.com/gpu-mem", "2"}, {"aliyun.com/gpu-count", "1"}},
           {},
           "refused: the pod has both sharedgpu/gpu_request and another plugin's GPU resource"},
      });
  check_table(
      "volcano",
      {
          {{{"volcano.sh/vgpu-number", "1"},
            {"volcano.sh/vgpu-memory", "10240"},
            {"volcano.sh/vgpu-cores", "50"}},
           {},
           R"(0.5 of a GPU, 10Gi of GPU memory, not AMD* [limit 500] @main ! schedulerName "volcano" is replaced by kubeshare-scheduler)",
           {},
           "volcano"},
          {{{"volcano.sh/vgpu-number", "1"}},
           {{"nvidia.com/use-gputype", "A100"}},
           "1 GPU, model *A100*, not AMD* @main"},
          {{{"volcano.sh/vgpu-number", "1"}},
           {{"volcano.sh/vgpu-use-gpuuuid", "GPU-1"}},
           "refused: cellshare cannot honour volcano.sh/vgpu-use-gpuuuid"},
          {{{"volcano.sh/vgpu-number", "2"}}, {}, "2 GPUs, not AMD* @main"},
          {{{"volcano.sh/vgpu-number", "1"}},
           {{"volcano.sh/vgpu-mode", "mig"}},
           R"(refused: volcano.sh/vgpu-mode is "mig", and cellshare shares GPUs only as hami-core does)"},
      });
}

TEST_CASE("a dialect that is off is left alone, and our resources need none") {
  const std::vector<Manifest> table{
      {{{"aliyun.com/gpu-mem", "2"}}, {{"gpu-fraction", "0.5"}}, "GPUs from another device plugin"},
      {{{"sharedgpu/milli", "300"}, {"sharedgpu/memory", "4Gi"}},
       {},
       "0.3 of a GPU, 4Gi of GPU memory in main @main"},
      {{{"sharedgpu/milli", "2k"}, {"sharedgpu/memory", "8Gi"}},
       {},
       "2 GPUs, 4Gi of GPU memory each in main; a GPU, with no share booked, 1Gi of GPU memory in "
       "second @main @second",
       {{"sharedgpu/memory", "1Gi"}}},
      {{{"sharedgpu/milli", "1500"}}, {}, "refused: sharedgpu/milli is 1500"},
      {{{"sharedgpu/milli", "300"}},
       {{"sharedgpu/gpu_request.main", "1"}},
       R"(refused: the pod has "sharedgpu/gpu_request.main" beside the resource sharedgpu/milli or sharedgpu/memory)"},
  };
  for (const Manifest& each : table) CHECK(outcome_of(each, {}) == each.means);
}

}  // namespace cellshare::testing
