#pragma once

#include <map>
#include <string>
#include <vector>

#include "annotations/keys.hpp"
#include "base/json.hpp"
#include "platform/http/server.hpp"
#include "scheduler/model/constraints.hpp"

namespace cellshare {

// "KEY[=VALUE][:EFFECT]", as `kubectl taint` takes it. Throws InputError.
Toleration parse_toleration(std::string_view text);

struct AdmissionSettings {
  std::string scheduler_name{keys::kSchedulerName};
  std::string runtime_class;
  std::vector<Toleration> tolerations;
  bool slot = true;
  std::vector<std::string> dialects;  // other systems' spellings that are taken
};

// These give a JSON Patch for a pod that is being created, which is empty the second time.
// The first throws InputError for a pod that must be refused.
std::string prepare_gpu_pod(JsonView pod, const AdmissionSettings& settings,
                            bool queue_is_long = false,
                            std::vector<std::string>* warnings = nullptr);
std::string hide_gpus(JsonView pod);

// POST /mutate and /hide, which take and give an AdmissionReview.
std::map<std::string, http::Route> admission_routes(AdmissionSettings settings,
                                                    std::function<bool()> queue_is_long);

}  // namespace cellshare
