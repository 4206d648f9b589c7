#include "scheduler/inspect/remote.hpp"

#include "platform/kube/list.hpp"

namespace cellshare {
namespace {

kube::Access attended(kube::Access access) {
  if (access.exec) access.exec->attended = true;
  return access;
}

}  // namespace

Remote::Remote(const kube::Access& access)
    : api_(attended(access)),
      server_(access.server),
      ns_(access.space.empty() ? "default" : access.space) {}

void Remote::refused(int status, const std::string& message) const {
  if (status == 403)
    throw Forbidden(message + "; ask for that permission, or use another --context");
  if (status == 401) reject("{} refused the kubeconfig's credentials; log in again", server_);
  reject("{} answered {}", server_, message);
}

void Remote::unreachable(const http::TransportError& error) const {
  reject("cannot reach the API server at {}: {}; check the kubeconfig and --context", server_,
         error.what());
}

http::Reply Remote::send(const http::Call& call) {
  try {
    return api_.stream(call, {}, {});  // a webhook may take its time
  } catch (const http::TransportError& error) {
    unreachable(error);
  }
}

Document Remote::get(const std::string& path) {
  const auto reply = send({.target = path});
  if (reply.status == 404) return {};
  if (!reply.ok()) refused(reply.status, kube::describe_failure(reply));
  return Document(reply.body);
}

Document Remote::post(const std::string& path, const std::string& json) {
  const auto reply = send({"POST", path, "application/json", json});
  if (!reply.ok()) refused(reply.status, kube::describe_failure(reply));
  return Document(reply.body);
}

void Remote::list(const std::string& path, const std::string& query,
                  const std::function<void(JsonView)>& each) {
  try {
    kube::list_all(api_, path, query, each);
  } catch (const kube::Setback& setback) {
    refused(setback.status, setback.what());
  } catch (const http::TransportError& error) {
    unreachable(error);
  }
}

std::string api_path(std::string_view prefix, std::string_view ns, std::string_view kind,
                     std::string_view name) {
  return fmt::format("{}{}/{}{}", prefix, ns.empty() ? "" : "/namespaces/" + http::encode(ns), kind,
                     name.empty() ? "" : '/' + http::encode(name));
}

}  // namespace cellshare
