#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/inspect/remote.hpp"
#include "scheduler/usage/prometheus.hpp"

namespace cellshare {

// What the Helm chart, or its plain manifests, put in the cluster. It is known by its labels.
class Installation {
 public:
  // With several, the one in `space`. Throws Forbidden if the user may look nowhere.
  static std::optional<Installation> find(Remote& remote, const std::string& ns);

  std::string ns() const { return deployment_["metadata"]["namespace"].string(); }
  std::string name() const { return deployment_["metadata"]["name"].string(); }
  JsonView deployment() const { return deployment_.root(); }
  JsonView pod_spec() const { return deployment_["spec"]["template"]["spec"]; }
  JsonView container(std::string_view name) const;

  // Each value of one of `cellshare serve`'s flags; a switch has one, which is empty.
  std::vector<std::string> flags(std::string_view name) const;
  std::string flag(std::string_view name) const;

  // Its objects of one kind and component.
  std::vector<Document> parts(Remote& remote, std::string_view prefix, std::string_view kind,
                              std::string_view component) const;
  // The text of its cell file, if it has one.
  std::optional<std::string> config(Remote& remote) const;
  // That of the last good one, which the server runs on while that has a mistake.
  std::optional<std::string> last_good_config(Remote& remote) const;
  // Its Prometheus; a Service is reached through the API server. Throws InputError if we cannot.
  PrometheusAccess prometheus(Remote& remote) const;

 private:
  explicit Installation(Document deployment) : deployment_(std::move(deployment)) {}

  Document deployment_;
};

}  // namespace cellshare
