// Runs the scenarios in this folder's YAML files. README.md describes them.

#include "base/file.hpp"
#include "scheduler/inspect/manifest.hpp"
#include "tests/scheduler/scenarios/books.hpp"
#include "tests/scheduler/scenarios/objects.hpp"
#include "tests/support.hpp"

namespace cellshare::testing {
namespace {

using Names = std::set<std::string>;

class Scenario {
 public:
  explicit Scenario(Json script) : driver_(true) {
    script.erase("name");
    driver_.on_start = [this](const sim::SimPod& pod) {
      CHECK(fault_at_start(driver_.api(), pod, config_.settings.rules,
                           [this](const auto& node, const auto& grant) {
                             return find_gpu(node, grant);
                           }) == "");
      const auto& faults = driver_.bind_faults;
      if (!faults.empty() && faults.front() == sim::Driver::BindFault::kCrash)
        driver_.scheduler_paused = true;
    };
    const Json steps = take(script, "steps");
    for (const auto& [verb, argument] : script.items()) act(verb, argument);
    for (const Json& step : steps) {
      INFO("step ", &step - &steps.front() + 1, ": ", step.dump());
      for (const auto& [verb, argument] : step.items()) act(verb, argument);
      pass(std::chrono::seconds(1));
    }
    CHECK(expectations_ > 0);
    CHECK(ends_empty(driver_, groups_));
  }

 private:
  void pass(Time::duration time) { driver_.run_until(driver_.now() + time); }

  const GpuDevice* find_gpu(const std::string& node, const GpuGrant& grant) const {
    for (const GpuSpec& gpu : driver_.api().node(node)->spec.gpus) {
      if (grant.uuid.empty() ? gpu.device.index == grant.index : gpu.device.uuid == grant.uuid)
        return &gpu.device;
    }
    return nullptr;
  }

  // A name stands for the pod, or for all that were made with it and a count.
  Names expand(const Json& given) const {
    Names names;
    for (const Json& each : list_of(given)) {
      const auto family = families_.find(each);
      if (family == families_.end() && !uids_.contains(each))
        reject("no pod is named {}", each.dump());
      names.merge(family == families_.end() ? Names{each} : Names(family->second));
    }
    return names;
  }

  const sim::SimPod* pod_named(const std::string& name) const {
    const auto found = driver_.api().pods().find(uids_.at(name));
    return found == driver_.api().pods().end() ? nullptr : &found->second;
  }

  Names create(const Json& forms) {
    Names made;
    for (Json form : list_of(forms)) {
      const std::string stem = form["name"];
      const Json count = take(form, "count");
      for (int number = 0; number < (count.is_null() ? 1 : count.get<int>()); ++number) {
        const std::string name = count.is_null() ? stem : fmt::format("{}-{}", stem, number);
        if (!count.is_null()) families_[stem].insert(name);
        driver_.create(pod_from(name, uids_[name] = fmt::format("{}#{}", name, ++made_), form));
        made.insert(name);
      }
    }
    return made;
  }

  Json with_uids(Json node) const {
    if (!node.contains("unbooked")) return node;
    const Json by_name = take(node, "unbooked");
    for (const auto& [name, gpus] : by_name.items()) node["unbooked"][uids_.at(name)] = gpus;
    return node;
  }

  // Such as "1:cpu=2 1 8@big", sorted.
  std::string placeholders() {
    std::multiset<std::string> texts;
    for (const Placeholder& each :
         driver_.engine().shortage(kNvidiaGpu, driver_.now()).placeholders) {
      std::string text;
      for (const auto& [name, count] : each.asks.others)
        text += fmt::format("{}{}", count, name == kNvidiaGpu ? "" : "x" + name);
      if (each.asks.cpu_milli > 0) text += ":cpu=" + format_milli(each.asks.cpu_milli);
      if (!each.apart_on.empty()) text += ":apart";
      if (!each.together_on.empty()) text += ":in=" + each.together_on;
      for (const std::string& type : each.instance_types) text += "@" + type;
      texts.insert(text);
    }
    return fmt::format("{}", fmt::join(texts, " "));
  }

  void configure(Json file) {
    if (!file.contains("cells")) file = {{"scheduler", file}};
    const ConfigReading reading = read_config(file.dump());
    REQUIRE(reading.ok());
    config_ = reading.config;
    driver_.configure(config_.settings.rules);
  }

  void edit(const std::string& name, const Json& changes) {
    driver_.change(uids_.at(name), [&](sim::SimPod& pod) {
      if (changes.contains("claim")) pod.claim_missing = changes["claim"] == "missing";
      pod.guarded = changes.value("guarded", pod.guarded);
      if (changes.contains("pod_group"))
        pod.pod.gang = {"default/" + text_of(changes["pod_group"])};
    });
  }

  void act(const std::string& verb, const Json& argument) {
    const std::map<std::string, void (sim::Driver::*)(const std::string&)> endings{
        {"delete", &sim::Driver::remove},
        {"fail", &sim::Driver::kill},
        {"succeed", &sim::Driver::succeed}};
    if (endings.contains(verb)) {
      for (const std::string& name : expand(argument)) (driver_.*endings.at(verb))(uids_.at(name));
    } else if (verb == "config") {
      configure(argument);
    } else if (verb == "nodes") {
      for (const auto& [name, form] : argument.items())
        driver_.set_node(node_from(name, with_uids(form), config_));
    } else if (verb == "resource_quota") {
      driver_.set_quota({"default/gpus", argument.get<int>() * kWholeGpu});
    } else if (verb == "remove_node") {
      driver_.remove_node(argument);
    } else if (verb == "groups") {
      for (const auto& [name, minimum] : argument.items())
        driver_.set_group(*groups_.insert("default/" + name).first, GroupSize{minimum.get<int>()});
    } else if (verb == "access") {
      const Json claim{{"metadata", {{"namespace", "default"}, {"name", "data"}}},
                       {"spec", {{"accessModes", list_of(argument)}}}};
      driver_.set_claim(read_claim(JsonParser().parse(claim.dump())));
    } else if (verb == "apply") {
      const auto [key, size] = group_from(argument);
      driver_.set_group(*groups_.insert(key).first, size);
    } else if (verb == "create") {
      create(argument);
    } else if (verb == "run") {
      ++expectations_;
      const Names made = create(argument);
      pass(std::chrono::seconds(1));
      for (const std::string& name : made)
        CHECK_MESSAGE(pod_named(name)->runs(), name, " did not start");
    } else if (verb == "edit") {
      for (const auto& [names, changes] : argument.items()) {
        for (const std::string& name : expand(names)) edit(name, changes);
      }
    } else if (verb == "wait") {
      pass(parse_duration(text_of(argument)).value());
    } else if (verb == "failover") {
      driver_.fail_over(argument == "crash");
    } else if (verb == "crash_after_binds") {
      driver_.bind_faults.resize(argument.get<std::size_t>());
      driver_.bind_faults.push_back(sim::Driver::BindFault::kCrash);
    } else if (verb == "watch_delay") {
      driver_.watch_delay = parse_duration(text_of(argument)).value();
    } else if (verb == "idle") {
      event::PodsIdle idle;
      for (const std::string& name : expand(argument)) idle.uids.insert(uids_.at(name));
      for (const auto& replica : driver_.replicas()) replica->handle(idle, driver_.now());
    } else if (verb == "pause") {
      driver_.scheduler_paused = argument;
    } else if (verb == "expect") {
      for (const auto& [what, value] : argument.items()) expect(what, value);
    } else {
      reject("there is no step {}", verb);
    }
  }

  template <typename Test>
  Names pods_where(Test test) const {
    Names names;
    for (const auto& [uid, pod] : driver_.api().pods()) {
      if (test(pod)) names.insert(pod.pod.ref.name);
    }
    return names;
  }

  // Its job's cause, and each node's.
  Names causes_for(const sim::SimPod& pod) {
    const Inquiry inquiry = driver_.engine().inquire(pod.pod.ref.uid, driver_.now());
    Names causes;
    if (const auto obstacle = inquiry.job_obstacle()) causes.emplace(cause_name(obstacle->cause));
    for (const NodeId id : inquiry.ledger().all_nodes()) {
      for (const Reason& reason : inquiry.reasons(pod.pod, id))
        causes.emplace(cause_name(reason.cause));
    }
    return causes;
  }

  // The pods' nodes in order, each with the GPUs' ids if those are asked about.
  std::string places_of(const Names& names, bool with_gpus) const {
    std::multiset<std::string> places;
    for (const std::string& name : names) {
      const sim::SimPod* pod = pod_named(name);
      std::vector<std::string> ids;
      if (pod == nullptr || !pod->runs()) continue;
      ids.reserve(pod->allocation.gpus.size());
      for (const GpuGrant& grant : pod->allocation.gpus)
        ids.push_back(grant.uuid.substr(grant.uuid.find('/') + 1));
      places.insert(with_gpus ? fmt::format("{}:{}", pod->node, fmt::join(ids, ",")) : pod->node);
    }
    return fmt::format("{}", fmt::join(places, " "));
  }

  void expect(const std::string& what, const Json& value) {
    ++expectations_;
    INFO(what);
    const auto same = [&](const Names& found) {
      CHECK(fmt::format("{}", fmt::join(found, " ")) ==
            fmt::format("{}", fmt::join(expand(value), " ")));
    };
    const State& state = driver_.engine().state();
    if (what == "running") {
      same(pods_where([](const auto& pod) { return pod.runs() && !pod.deleted_by; }));
    } else if (what == "gated") {
      same(pods_where([](const auto& pod) { return pod.pod.gated; }));
    } else if (what == "recorded") {
      same(pods_where([](const auto& pod) { return pod.pod.reserved.has_value(); }));
    } else if (what == "keeping") {
      same(pods_where([&](const auto& pod) { return is_kept(state.phase(pod.pod.ref.uid)); }));
    } else if (what == "evicted" || what == "reclaimed" || what == "moved") {
      const auto motive = what == "moved" ? effect::Motive::kMove : effect::Motive::kReclaim;
      Names names;
      for (const auto& eviction : driver_.evictions()) {
        if (what == "evicted" || eviction.motive == motive) names.insert(eviction.victim.ref.name);
      }
      same(names);
    } else if (what == "started") {
      for (const auto& [family, count] : value.items()) {
        const auto runs = [&](const std::string& name) {
          return pod_named(name) != nullptr && pod_named(name)->runs();
        };
        CHECK_MESSAGE(std::ranges::count_if(expand(family), runs) == count.get<int>(), family);
      }
    } else if (what == "placeholders") {
      CHECK(placeholders() == text_of(value));
    } else if (what == "refused") {
      same(pods_where([](const auto& pod) { return !pod.allocation.refusal.empty(); }));
    } else if (what == "queue") {
      CHECK(state.queue_length() == value.get<std::size_t>());
    } else if (what == "on") {
      for (const auto& [names, where] : value.items())
        CHECK(places_of(expand(names), text_of(where).find(':') != std::string::npos) ==
              text_of(where));
    } else if (what == "waiting") {
      for (const auto& [names, cause] : value.items()) {
        for (const std::string& name : expand(names)) {
          REQUIRE_MESSAGE(pod_named(name)->waits(), name, " does not wait");
          const Names causes = causes_for(*pod_named(name));
          CHECK_MESSAGE(causes.contains(cause),
                        fmt::format("{} waits for: {}", name, fmt::join(causes, " ")));
        }
      }
    } else {
      reject("there is no expectation {}", what);
    }
  }

  sim::Driver driver_;
  Config config_;
  std::map<std::string, std::string> uids_;  // of the latest pod with each name
  std::map<std::string, Names> families_;
  std::set<std::string> groups_;
  int made_ = 0;
  int expectations_ = 0;
};

const std::vector<Json>& all_scenarios() {
  static const std::vector<Json> kScenarios = [] {
    std::vector<Json> scenarios;
    for (const auto& file :
         std::filesystem::directory_iterator(source_path("tests/scheduler/scenarios"))) {
      if (file.path().extension() != ".yaml") continue;
      for (const Json& each : Json::parse(yaml_as_json(read_file(file, 1))))
        scenarios.push_back(each);
    }
    return scenarios;
  }();
  return kScenarios;
}

}  // namespace

TEST_CASE("scenarios") {
  REQUIRE_FALSE(all_scenarios().empty());
  for (const Json& script : all_scenarios()) {
    SUBCASE(script["name"].get<std::string>().c_str()) {
      const Scenario run(script);
    }
  }
}

}  // namespace cellshare::testing
