#pragma once

#include <string>
#include <thread>

#include "platform/kube/api.hpp"

namespace cellshare::kube {

// A text under one key of an existing ConfigMap, where it outlasts the pod.
class KeptText {
 public:
  // Throws InputError if the credentials cannot be had.
  KeptText(Access access, std::string_view space, std::string_view name, std::string key);

  // Until one is kept, the text under "initial-KEY"; else empty. Throws InputError.
  std::string fetch();
  // Returns at once, and tries until the text is stored or another takes its place.
  void keep(const std::string& text);

 private:
  std::string send(const http::Call& call, const std::stop_token& stop);

  Api api_;
  std::string path_;
  std::string key_;
  std::jthread writer_;
};

}  // namespace cellshare::kube
