#pragma once

#include <string>

#include "platform/kube/api.hpp"

namespace cellshare::agent {

// A node, or with a namespace a pod.
struct Subject {
  std::string name;
  std::string uid;
  std::string space;
};

struct Notice {
  std::string reason;
  std::string message;
  bool warning = true;
};

// Logs it too, so one that cannot be posted is not lost.
void post_event(kube::Api& api, const std::string& node_name, const Subject& subject,
                const Notice& notice, const std::stop_token& stop);

}  // namespace cellshare::agent
