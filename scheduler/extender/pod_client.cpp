#include "scheduler/extender/pod_client.hpp"

#include <spdlog/spdlog.h>

#include "base/json_writer.hpp"
#include "base/threads.hpp"
#include "base/timestamp.hpp"
#include "scheduler/extender/pod_reader.hpp"

namespace cellshare {

Sighting PodClient::look(const PodRef& pod, http::Call call, const std::stop_token& stop) const {
  using enum Sighting::State;
  call.target = kube::pod_path(pod.space, pod.name);
  const bool patching = call.method == "PATCH";
  Sighting seen;
  try {
    const http::Reply reply = api_.send(std::move(call), stop);
    // A patch names the UID, so it is also refused when a new pod has the name.
    if (patching && (reply.status == 409 || reply.status == 422) && read(pod, stop).state == kGone)
      return {.state = kGone, .problem = "the pod is gone"};
    if (!reply.ok() && reply.status != 404) return {.problem = kube::describe_failure(reply)};
    JsonParser parser;
    const JsonView object = parser.parse(reply.body);
    if (object["metadata"]["uid"].text() != pod.uid || is_finished(object)) {
      cluster_.engine()->forget(pod.uid, clock_now());
      return {.state = kGone, .problem = "the pod is gone"};
    }
    if (const std::string node{node_of(object)}; !node.empty()) {
      cluster_.engine()->assume(pod, node, read_bound_pod(object).booking, clock_now());
      return {.state = kBound, .node = node, .problem = "the pod is already bound to " + node};
    }
    seen.state = kUnbound;
    seen.pending = read_pending_pod(object);
  } catch (const std::runtime_error& error) {
    seen.problem = error.what();
  }
  return seen;
}

Sighting PodClient::read(const PodRef& pod, const std::stop_token& stop) const {
  return look(pod, {}, stop);
}

Sighting PodClient::patch(const PodRef& pod, std::string body, const std::stop_token& stop) const {
  return look(pod,
              {.method = "PATCH",
               .content_type = "application/strategic-merge-patch+json",
               .body = std::move(body)},
              stop);
}

Sighting PodClient::annotate(const PodRef& pod, std::string_view key, std::string_view value,
                             const std::stop_token& stop) const {
  OrderedJson change{{"metadata", {{"uid", pod.uid}}}};
  change["metadata"]["annotations"][std::string(key)] = value;
  return patch(pod, dump_json(change), stop);
}

Sighting PodClient::touch(const PodRef& pod, const std::stop_token& stop) const {
  return annotate(pod, keys::kRetry, format_timestamp(std::chrono::system_clock::now()), stop);
}

Sighting PodClient::lift_gate(const PodRef& pod, const std::stop_token& stop) const {
  OrderedJson change{{"metadata", {{"uid", pod.uid}}}};
  change["spec"]["schedulingGates"].push_back({{"$patch", "delete"}, {"name", keys::kGate}});
  return patch(pod, dump_json(change), stop);
}

Sighting PodClient::settle(const PodRef& pod, Time sent, const std::stop_token& stop) const {
  // The API server gives up on a request after 60 s, so by then a read does as well as a write.
  constexpr auto kRequestLifetime = std::chrono::seconds(70);
  const auto ask = [&] {
    return clock_now() - sent < kRequestLifetime ? touch(pod, stop) : read(pod, stop);
  };
  Sighting seen = ask();
  if (seen.state == Sighting::State::kUnknown && !stop.stop_requested()) {
    spdlog::warn("cannot yet tell whether pod {}/{} is bound: {}", pod.space, pod.name,
                 seen.problem);
  }
  while (seen.state == Sighting::State::kUnknown &&
         pause_for(stop, std::chrono::milliseconds(500))) {
    seen = ask();
  }
  return seen;
}

void PodClient::post_event(const PodRef& pod, std::string_view reason, std::string_view message,
                           const std::stop_token& stop) const {
  const std::string now = format_timestamp(std::chrono::system_clock::now());
  const std::string body = dump_json({{"metadata", {{"name", pod.uid + '.' + lower(reason)}}},
                                      {"type", "Normal"},
                                      {"reason", reason},
                                      {"message", message},
                                      {"count", 1},
                                      {"firstTimestamp", now},
                                      {"lastTimestamp", now},
                                      {"source", {{"component", "cellshare"}}},
                                      {"involvedObject",
                                       {{"apiVersion", "v1"},
                                        {"kind", "Pod"},
                                        {"namespace", pod.space},
                                        {"name", pod.name},
                                        {"uid", pod.uid}}}});
  try {
    const auto reply =
        api_.send({"POST", fmt::format("/api/v1/namespaces/{}/events", http::encode(pod.space)),
                   "application/json", body},
                  stop);
    if (!reply.ok() && reply.status != 409)
      throw http::TransportError(kube::describe_failure(reply));
  } catch (const http::TransportError& error) {
    spdlog::warn("cannot post an event on {}/{}: {}", pod.space, pod.name, error.what());
  }
}

}  // namespace cellshare
