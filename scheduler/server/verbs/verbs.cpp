#include "scheduler/server/verbs/verbs.hpp"

#include <fmt/format.h>

#include <array>

#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "scheduler/kubernetes/placeholder_pod.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"

namespace cellshare {
namespace {

constexpr const char* kNotReady =
    "cellshare is not ready: it is starting, stopping, or not the leader";

// The nodes of a call: names alone if the extender is nodeCacheCapable, else whole objects too.
struct Candidates {
  std::vector<std::string_view> names;
  std::optional<std::vector<JsonView>> objects;

  explicit Candidates(JsonView call) {
    if (const JsonView listed = call.field("NodeNames")) {
      auto texts = listed.texts();
      if (!texts) reject("NodeNames must be a list of names");
      names = std::move(*texts);
      return;
    }
    if (!call.field("Nodes").is_object()) reject("the request has neither NodeNames nor Nodes");
    objects = call.field("Nodes").field("items").items();
    for (const JsonView node : *objects) names.push_back(node["metadata"]["name"].text());
  }
};

JsonView pod_of(JsonView call) {
  const JsonView pod = call.field("Pod");
  if (pod["metadata"]["uid"].text().empty()) reject("the request has no Pod with a metadata.uid");
  return pod;
}

http::Response error_reply(std::string_view error) {
  return {.body = dump_json({{"Error", error}})};
}

// Replies that name every node are written as text, to spare a JSON tree's allocations.
void append_item(std::string& items, std::string_view item) {
  if (!items.empty()) items += ',';
  items += item;
}

void append_member(std::string& members, std::string_view key, std::string_view json) {
  if (!members.empty()) members += ',';
  append_json_string(members, key);
  members += ':';
  members += json;
}

http::Response filter_reply(const Candidates& candidates, const std::vector<std::size_t>& kept,
                            std::string_view busy = "", std::string_view never = "") {
  std::string items;
  for (const std::size_t position : kept) {
    append_item(items, candidates.objects ? (*candidates.objects)[position].dump()
                                          : json_string(candidates.names[position]));
  }
  const std::string nodes = candidates.objects ? fmt::format(R"("Nodes":{{"items":[{}]}})", items)
                                               : fmt::format(R"("NodeNames":[{}])", items);
  std::string body;
  body.reserve(nodes.size() + busy.size() + never.size() + 100);
  body.append("{").append(nodes).append(R"(,"FailedNodes":{)").append(busy);
  body.append(R"(},"FailedAndUnresolvableNodes":{)").append(never).append("}}");
  return {.body = std::move(body)};
}

}  // namespace

http::Response Verbs::filter(JsonView call) {
  const JsonView object = pod_of(call);
  const Candidates candidates(call);
  if (!cluster_.leads()) return error_reply(kNotReady);
  std::string busy;
  std::string never;
  Pod pod = read_pod(object);
  if (!pod.problem.empty() || is_placeholder(object)) {
    if (!pod.problem.empty()) metrics_.count_refusal("invalid_request");
    const std::string reason =
        json_string(pod.problem.empty()
                        ? "node(s) would hold this placeholder, and are left to the waiting pods"
                        : fmt::format("node(s) refused an invalid GPU request: {}", pod.problem));
    for (const auto name : candidates.names) append_member(never, name, reason);
    return filter_reply(candidates, {}, busy, never);
  }

  Shortlist shortlist;
  bool may_resolve = true;
  {
    const auto engine = cluster_.engine();
    if (is_committed(engine->state().phase(pod.ref.uid)))
      return error_reply("the pod is already being bound");
    const bool outranks = engine->ledger().has_priority_below(pod.priority);
    shortlist =
        engine->filter(std::move(pod), engine->ledger().find_all(candidates.names), clock_now());
    // kube-scheduler tries preemption on each resolvable node, for every waiting pod at every
    // retry.
    constexpr std::size_t kManyWaiting = 10;
    may_resolve = engine->state().queue_length() < kManyWaiting || outranks;
  }
  std::array<std::string, kFilterCauses> reasons;
  for (std::size_t position = 0; position < shortlist.causes.size(); ++position) {
    const Cause cause = shortlist.causes[position];
    std::string& reason = reasons[static_cast<int>(cause)];
    if (reason.empty()) {
      reason = json_string(cause_text(cause));
      metrics_.count_refusal(cause_name(cause));
    }
    append_member(may_resolve && is_busy(cause) ? busy : never, candidates.names[position], reason);
  }
  return filter_reply(candidates, shortlist.kept, busy, never);
}

http::Response Verbs::prioritize(JsonView call) {
  const Pod pod = read_pod(pod_of(call));
  const Candidates candidates(call);
  std::vector<int> scores(candidates.names.size());
  if (pod.problem.empty() && cluster_.leads()) {
    const auto engine = cluster_.engine();
    scores = engine->prioritize(pod, engine->ledger().find_all(candidates.names), clock_now());
  }
  std::string items;
  for (std::size_t position = 0; position < scores.size(); ++position) {
    append_item(items, fmt::format(R"({{"Host":{},"Score":{}}})",
                                   json_string(candidates.names[position]), scores[position]));
  }
  return {.body = '[' + items + ']'};
}

void Verbs::preempt(JsonView call, const http::Responder& respond) {
  if (is_placeholder(pod_of(call))) return respond({.body = R"({"NodeNameToMetaVictims":{}})"});
  preempt_.answer(read_pod(pod_of(call)), call, respond);
}

void Verbs::bind(JsonView call, const http::Responder& respond) {
  const auto required = [&](std::string_view key) {
    if (call.field(key).text().empty()) reject("the request has no {}", key);
    return call.field(key).string();
  };
  PodRef pod{required("PodUID"), required("PodNamespace"), required("PodName")};
  std::string node = required("Node");
  if (!cluster_.leads()) return respond(error_reply(kNotReady));
  const auto answer = [&metrics = metrics_, respond,
                       began = clock_now()](const std::string& error) {
    metrics.count_bind(error.empty());
    metrics.time_verb("bind", clock_now() - began);
    respond(error_reply(error));
  };
  binder_.bind(std::move(pod), std::move(node), {answer, respond.hung_up});
}

std::map<std::string, http::Route> Verbs::routes() {
  const auto timed = [this](const char* name, http::Response (Verbs::*verb)(JsonView)) {
    return http::Route{"POST", [=, this](const std::string& body, const http::Responder& respond) {
                         const Time began = clock_now();
                         http::Response response = (this->*verb)(parser_.parse(body));
                         metrics_.time_verb(name, clock_now() - began);
                         respond(std::move(response));
                       }};
  };
  const auto deferred = [this](void (Verbs::*verb)(JsonView, const http::Responder&)) {
    return http::Route{"POST", [=, this](const std::string& body, const http::Responder& respond) {
                         (this->*verb)(parser_.parse(body), respond);
                       }};
  };
  // What a call costs before cellshare does any work, to compare the verbs with.
  const auto echo = [](const std::string& body, const http::Responder& respond) {
    respond({.body = body});
  };
  return {{"/echo", {"POST", echo}},
          {"/filter", timed("filter", &Verbs::filter)},
          {"/prioritize", timed("prioritize", &Verbs::prioritize)},
          {"/preempt", deferred(&Verbs::preempt)},
          {"/bind", deferred(&Verbs::bind)}};
}

}  // namespace cellshare
