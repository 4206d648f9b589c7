#include "tests/scheduler/engine/bench.hpp"

namespace cellshare::testing {

TEST_CASE("shares, counts and limits are read exactly") {
  struct Case {
    std::vector<std::pair<std::string, std::string>> keys;
    int count, share, limit;
  };
  for (const Case& each : std::vector<Case>{
           {{{"gpu_count", "3"}}, 3, 1000, 1000},
           {{{"gpu_count", "2"}, {"gpu_request", "0.5"}}, 2, 500, 1000},
           {{{"gpu_count", "2"}, {"gpu_mem", "1Gi"}}, 2, 0, 1000},
           {{{"gpu_request.other", "2"}}, 2, 1000, 1000},
           {{{"gpu_request", "0.5"}}, 1, 500, 1000},
           {{{"gpu_request", "500m"}}, 1, 500, 1000},
           {{{"gpu_request", "0.29"}}, 1, 290, 1000},
           {{{"gpu_request", "2.0"}}, 2, 1000, 1000},
           {{{"gpu_request", "0.3"}, {"gpu_limit", "0.6"}}, 1, 300, 600},
           {{{"gpu_limit", "0.6"}}, 1, 0, 600},
           {{{"gpu_limit", "4"}}, 4, 1000, 1000},
           {{{"gpu_mem", "16Gi"}}, 1, 0, 1000},
       }) {
    const Demand request = pod("p", each.keys).request.demands.at(0);
    CHECK(std::tuple(request.count, request.share, request.limit) ==
          std::tuple(each.count, each.share, each.limit));
  }
  CHECK(pod("p", {{"gpu_mem", "16Gi"}}).request.demands[0].memory_bytes == 16 * kGiB);
  CHECK_FALSE(pod("p", {{"gpu_request", "1"}, {"priority", "-1"}}).request.guaranteed());
  CHECK_FALSE(pod("p", Keys{}).request.wants_gpus());
  CHECK_FALSE(pod("p", {{"gpu_limit", "0"}}).request.wants_gpus());
}

TEST_CASE("an invalid request names the key and the fix") {
  const auto refusal = [](const std::vector<std::pair<std::string, std::string>>& keys) {
    return rejection([&] { pod("p", keys); });
  };
  CHECK_CONTAINS(refusal({{"gpu_request", "1.5"}}), "write 1 or 2");
  CHECK_CONTAINS(refusal({{"gpu_request", "half"}}), "sharedgpu/gpu_request is");
  CHECK_CONTAINS(refusal({{"gpu_request", "-0.5"}}), "such as 0.5");
  CHECK_CONTAINS(refusal({{"gpu_request", "0.0001"}}), "three decimals");
  CHECK_CONTAINS(refusal({{"gpu_request", "9999"}}), "at most 256");
  CHECK_CONTAINS(refusal({{"gpu_request", "0.5"}, {"gpu_limit", "0.4"}}), "between the request");
  CHECK_CONTAINS(refusal({{"gpu_request", "2"}, {"gpu_limit", "3"}}), "equal to the request");
  CHECK_CONTAINS(refusal({{"gpu_mem", "512m"}}), "512Mi");
  CHECK_CONTAINS(refusal({{"gpu_mem", "8000"}}), "write 8000Mi");
  CHECK_CONTAINS(refusal({{"gpu_mem", "99999999Ei"}}), "sharedgpu/gpu_mem");
  CHECK_CONTAINS(refusal({{"priority", "101"}}), "1 to 100");
  CHECK_CONTAINS(refusal({{"gpu_model", "T4"}}), "add sharedgpu/gpu_request");
  CHECK_CONTAINS(refusal({{"gpu-request", "1"}}), "write sharedgpu/gpu_request");
  for (const char* key : {"gpu_memory", "model", "request", "gpu_req"}) {
    CHECK_CONTAINS(refusal({{key, "1"}}), "use one of sharedgpu/gpu_request, ");
  }
  CHECK_CONTAINS(refusal({{"policy", "tight"}}), "binpack or spread");
  CHECK_CONTAINS(refusal({{"gpu_count", "0"}}), "from 1 to 256");
  CHECK_CONTAINS(refusal({{"gpu_count", "2"}, {"gpu_request", "2"}}), "write at most 1");
  CHECK_CONTAINS(refusal({{"gpu_count", "2"}, {"gpu_request", "0.5"}, {"affinity", "x"}}),
                 "may take several");
  CHECK_CONTAINS(refusal({{"gpu_request.mian", "1"}}),
                 "write one of first, side, second, main, other");
  CHECK_CONTAINS(refusal({{"gpu_request.", "1"}}), "names no container");
  CHECK_CONTAINS(refusal({{"gpu_reqest.main", "1"}}), "write sharedgpu/gpu_request.main");
  CHECK_CONTAINS(refusal({{"gpu_model.main", "T4"}}), "is for the whole pod");
  CHECK_CONTAINS(refusal({{"gpu_mem.main", "x"}}), "sharedgpu/gpu_mem.main is");
  CHECK_CONTAINS(refusal({{"gpu_request.main", "1"}, {"gpu_mem", "1Gi"}}), "a request of its own");
  CHECK_CONTAINS(refusal({{"gpu_request.main", "1"}, {"containers", "main"}}),
                 "sharedgpu/containers");
}

TEST_CASE("a label and an annotation must agree in value, not in spelling") {
  const Keys label{{"gpu_request", "0.5"}};
  CHECK(pod("p", label, {{"gpu_request", "500m"}}).request.total_share() == 500);
  CHECK_CONTAINS(rejection([&] { pod("p", label, {{"gpu_request", "0.6"}}); }), "remove one");
}

TEST_CASE("a gang's minimum is rounded half up, and a gang needs a size") {
  const auto minimum = [](const char* headcount, const char* threshold) {
    return pod("p", {{"pod_group_name", "g"},
                     {"group_headcount", headcount},
                     {"group_threshold", threshold}})
        .gang.minimum;
  };
  CHECK(minimum("5", "0.5") == 3);
  CHECK(minimum("10", "0.14") == 1);
  CHECK(minimum("10", "0.35") == 4);
  CHECK_CONTAINS(rejection([] { pod("p", {{"group_name", "g"}}); }), "min_available");
  CHECK_CONTAINS(rejection([] { pod("p", {{"min_available", "2"}}); }), "add sharedgpu/group_name");
}

}  // namespace cellshare::testing
