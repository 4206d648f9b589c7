#include "scheduler/server/effects/pod_client.hpp"

#include <spdlog/spdlog.h>

#include "base/json_writer.hpp"
#include "base/threads.hpp"
#include "base/timestamp.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"

namespace cellshare {
namespace {

std::string events_of(const PodRef& pod) {
  return fmt::format("/api/v1/namespaces/{}/events", http::encode(pod.ns));
}

OrderedJson pod_event(const PodRef& pod, std::string_view type, std::string_view reason,
                      std::string_view message) {
  const std::string now = format_timestamp(std::chrono::system_clock::now());
  return {{"metadata", {{"name", pod.uid + '.' + lower(reason)}}},
          {"type", type},
          {"reason", reason},
          {"message", message},
          {"count", 1},
          {"firstTimestamp", now},
          {"lastTimestamp", now},
          {"source", {{"component", "cellshare"}}},
          {"involvedObject",
           {{"apiVersion", "v1"},
            {"kind", "Pod"},
            {"namespace", pod.ns},
            {"name", pod.name},
            {"uid", pod.uid}}}};
}

}  // namespace

PodReply PodClient::look(const PodRef& pod, http::Call call, const std::stop_token& stop) const {
  using enum PodReply::State;
  call.target = kube::pod_path(pod.ns, pod.name);
  const bool patching = call.method == "PATCH";
  PodReply seen;
  try {
    const http::Reply reply = api_.send(std::move(call), stop);
    // A patch names the UID, so it is also refused when a new pod has the name.
    if (patching && (reply.status == 409 || reply.status == 422) && read(pod, stop).state == kGone)
      return {.state = kGone, .problem = "the pod is gone"};
    if (!reply.ok() && reply.status != 404) return {.problem = kube::describe_failure(reply)};
    JsonParser parser;
    const JsonView object = parser.parse(reply.body);
    if (const bool same = object["metadata"]["uid"].text() == pod.uid;
        !same || is_finished(object)) {
      cluster_.tell(same ? ending_of(object) : event::PodGone{pod.uid});
      return {.state = kGone, .problem = "the pod is gone"};
    }
    if (const std::string node{node_of(object)}; !node.empty()) {
      event::PodBound bound = read_bound_pod(object).event;
      bound.assumed = true;
      cluster_.tell(std::move(bound));
      const JsonView metadata = object["metadata"];
      const bool booked =
          metadata["annotations"][keys::kAllocation].text().find(pod.uid) != std::string::npos;
      return {.state = kBound,
              .node = node,
              .problem = "the pod is already bound to " + node,
              .unbooked_version = booked ? "" : metadata["resourceVersion"].string()};
    }
    seen.state = kUnbound;
    seen.pending = read_valid_pod(object);
  } catch (const std::runtime_error& error) {
    seen.problem = error.what();
  }
  return seen;
}

PodReply PodClient::read(const PodRef& pod, const std::stop_token& stop) const {
  return look(pod, {}, stop);
}

PodReply PodClient::patch(const PodRef& pod, std::string body, const std::stop_token& stop) const {
  return look(pod,
              {.method = "PATCH",
               .content_type = "application/strategic-merge-patch+json",
               .body = std::move(body)},
              stop);
}

PodReply PodClient::annotate(const PodRef& pod, std::string_view key,
                             std::optional<std::string_view> value,
                             const std::stop_token& stop) const {
  OrderedJson change{{"metadata", {{"uid", pod.uid}}}};
  change["metadata"]["annotations"][std::string(key)] = value ? OrderedJson(*value) : nullptr;
  return patch(pod, dump_json(change), stop);
}

PodReply PodClient::adopt(const PodRef& pod, const Allocation& allocation,
                          const std::stop_token& stop) const {
  // Kubelet's writes of its status can come between.
  constexpr int kTries = 3;
  PodReply seen;
  for (int tried = 0; tried < kTries && seen.state == PodReply::State::kUnknown; ++tried) {
    seen = read(pod, stop);
    if (seen.unbooked_version.empty()) break;
    OrderedJson change{{"metadata", {{"resourceVersion", seen.unbooked_version}}}};
    OrderedJson& notes = change["metadata"]["annotations"];
    notes[std::string(keys::kAllocation)] = write_allocation(allocation);
    notes[std::string(keys::kUuid)] = device_list(allocation.gpus);
    seen = patch(pod, dump_json(change), stop);
  }
  return seen;
}

PodReply PodClient::touch(const PodRef& pod, const std::stop_token& stop) const {
  return annotate(pod, keys::kRetry, format_timestamp(std::chrono::system_clock::now()), stop);
}

PodReply PodClient::lift_gate(const PodRef& pod, const std::stop_token& stop) const {
  OrderedJson change{{"metadata", {{"uid", pod.uid}}}};
  change["spec"]["schedulingGates"].push_back({{"$patch", "delete"}, {"name", keys::kGate}});
  return patch(pod, dump_json(change), stop);
}

PodReply PodClient::settle(const PodRef& pod, Time sent, const std::stop_token& stop) const {
  // The API server gives up on a request after 60 s, so by then a read does as well as a write.
  constexpr auto kRequestLifetime = std::chrono::seconds(70);
  const auto ask = [&] {
    return clock_now() - sent < kRequestLifetime ? touch(pod, stop) : read(pod, stop);
  };
  PodReply seen = ask();
  if (seen.state == PodReply::State::kUnknown && !stop.stop_requested()) {
    spdlog::warn("cannot yet tell whether pod {}/{} is bound: {}", pod.ns, pod.name, seen.problem);
  }
  while (seen.state == PodReply::State::kUnknown &&
         pause_for(stop, std::chrono::milliseconds(500))) {
    seen = ask();
  }
  return seen;
}

bool PodClient::send_event(const PodRef& pod, http::Call call, const std::stop_token& stop) const {
  const bool once = call.method == "POST";
  try {
    const auto reply = api_.send(std::move(call), stop);
    if (reply.ok() || (once && reply.status == 409)) return true;
    throw http::TransportError(kube::describe_failure(reply));
  } catch (const http::TransportError& error) {
    spdlog::warn("cannot post an event on {}/{}: {}", pod.ns, pod.name, error.what());
    return false;
  }
}

void PodClient::post_event(const PodRef& pod, std::string_view type, std::string_view reason,
                           std::string_view message, const std::stop_token& stop) const {
  const std::string body = dump_json(pod_event(pod, type, reason, message));
  send_event(pod, {"POST", events_of(pod), "application/json", body}, stop);
}

bool PodClient::replace_event(const PodRef& pod, std::string_view reason, std::string_view message,
                              const std::pair<std::string, std::string>& annotation,
                              const std::stop_token& stop) const {
  OrderedJson event = pod_event(pod, "Normal", reason, message);
  event["metadata"]["annotations"][annotation.first] = annotation.second;
  // An event that is not there yet is created by this too.
  const std::string path = events_of(pod) + '/' + event["metadata"]["name"].get<std::string>();
  return send_event(pod, {"PUT", path, "application/json", dump_json(event)}, stop);
}

}  // namespace cellshare
