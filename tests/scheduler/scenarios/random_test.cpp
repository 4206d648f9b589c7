// Random histories, with every kind of event, on the simulator's driver.

#include "scheduler/sim/random.hpp"
#include "base/text.hpp"
#include "scheduler/sim/kube_filters.hpp"
#include "tests/scheduler/scenarios/books.hpp"
#include "tests/scheduler/scenarios/objects.hpp"
#include "tests/scheduler/scenarios/team_books.hpp"
#include "tests/support.hpp"
#include "topology/model.hpp"

namespace cellshare::testing {
namespace {

using namespace std::chrono_literals;

struct Start {
  std::string uid;
  int priority = 0;
  std::string node;
  Time time;
};

class History {
 public:
  // `with_teams` adds teams, movable pods, and controllers that replace what is evicted.
  History(std::uint64_t seed, bool with_teams)
      : with_teams_(with_teams), dice_(seed), driver_(true) {
    driver_.watch_delay = pick({0ms, 0ms, 30ms, 400ms});
    driver_.write_delay = pick({0ms, 20ms, 300ms});
    driver_.on_eviction = [this](const sim::Driver::Eviction& each) {
      note(fmt::format("{} is evicted from {} for {}", each.victim.ref.name, each.node,
                       each.preemptors.empty() ? "its gang" : each.preemptors.front().name));
      if (with_teams_) replace(each);
    };
    driver_.on_start = [this](const sim::SimPod& pod) { note_start(pod); };
    configure();
    for (int node = 0; node < 4; ++node) add_node();
  }

  // Empty if all is well.
  std::string run(int steps) {
    for (int step = 0; step < steps && fault_.empty(); ++step) {
      // Of two events at one instant, a decision may have come between them.
      last_event_ = driver_.now() + (driver_.now() <= last_event_ ? 1ms : 0ms);
      act();
      const auto pause = pick({0ms, 0ms, 100ms, 2'000ms, 15'000ms, 100'000ms});
      // Off the beat of the ticks, or one would come just before the next event.
      driver_.run_until(driver_.now() + pause + (with_teams_ && pause > 0ms ? 7ms : 0ms));
      if (pause > 1min) check_evictions();
    }
    driver_.bind_faults.clear();
    driver_.run_until(driver_.now() + 10min);
    if (with_teams_) check_evictions_end();
    check_nobody_waits_idly();
    if (fault_.empty() && !ends_empty(driver_, groups_)) fault_ = "state is left behind";
    return fault_.empty() ? "" : fmt::format("{}\n{}", fmt::join(log_, "\n"), fault_);
  }

  int starts = 0;
  std::map<effect::Motive, int> evictions_judged;

 private:
  template <typename Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[dice_.below(values.size())];
  }
  bool chance(std::size_t one_in) { return dice_.below(one_in) == 0; }

  void note(const std::string& text) {
    log_.push_back(fmt::format("{:8.2f} {}",
                               std::chrono::duration<double>(driver_.now() - zero_).count(), text));
  }
  void fail(const std::string& fault) {
    if (fault_.empty()) fault_ = fault;
  }

  void note_start(const sim::SimPod& pod) {
    ++starts;
    last_start_ = driver_.now();
    started_.push_back({pod.pod.ref.uid, pod.pod.priority, pod.node, driver_.now()});
    note(fmt::format("{} starts on {}, GPU {}", pod.pod.ref.name, pod.node,
                     device_list(pod.allocation.gpus)));
    const auto find = [this](const std::string& node, const GpuGrant& grant) -> const GpuDevice* {
      for (const GpuSpec& gpu : hardware_.at(node).gpus) {
        if (grant.uuid.empty() ? gpu.device.index == grant.index : gpu.device.uuid == grant.uuid)
          return &gpu.device;
      }
      return nullptr;
    };
    // A Binding that was under way may land after its quota is lowered.
    const bool settled = driver_.now() > configured_ + driver_.write_delay;
    fail(fault_at_start(driver_.api(), pod, settled ? config_.settings.rules : Rules{}, find));
  }

  void configure() {
    Rules& rules = config_.settings.rules;
    rules.gate_after = pick({0, 2, 50});
    rules.quotas = {
        {"limited",
         {{pick({0, 1500, 4000}), pick({GpuLimit::kUnlimited, 40 * kGiB})}, {{"a100", {1000}}}}}};
    note(fmt::format("gateAfter {}, quota {} and {}", rules.gate_after,
                     rules.quotas["limited"].total.share, rules.quotas["limited"].total.bytes));
    if (with_teams_) {
      const auto gpus = [&] { return pick({0, 1, 2, 3}); };
      const bool by_model = chance(3);
      const auto guarantee = [&](const char* model) {
        const Json part{{"gpu", by_model ? pick({1, 1, 2}) : gpus()}};
        return by_model ? Json{{"models", {{model, part}}}} : part;
      };
      const Json teams{
          {"top", {{"limit", {{"gpu", pick({by_model ? 4 : 6, 6, 100})}}}}},
          {"x",
           {{"parent", "top"}, {"namespaces", {"x", "limited"}}, {"guarantee", guarantee("T4")}}},
          {"y",
           {{"parent", "top"},
            {"namespaces", "y*"},
            {"guarantee", guarantee("A100")},
            {"limit", {{"gpu", pick({3, 100})}}}}},
          {"z", {{"namespaces", "z"}, {"guarantee", {{"gpu", gpus()}}}, {"weight", pick({1, 3})}}}};
      rules.teams =
          read_config(Json{{"scheduler", {{"teams", teams}}}}.dump()).config.settings.rules.teams;
      rules.min_runtime = pick({0s, 10s, 100s});
      rules.reserve_after = pick({2s, 60s});
      note(fmt::format("minRuntime {} ms, teams {}", rules.min_runtime.count(), teams.dump()));
    }
    driver_.configure(rules);
    configured_ = driver_.now();
  }

  void publish(const std::string& name) {
    Json form = nodes_[name];
    note(fmt::format("node {}: {}", name, form.dump()));
    driver_.set_node(node_from(name, form, config_));
    form.erase("uuids");
    hardware_[name] = node_from(name, form, config_);
  }

  void add_node() {
    const std::string name = fmt::format("n{}", hardware_.size());
    std::vector<int> ids(pick({0, 1, 2, 4, 4}));
    std::iota(ids.begin(), ids.end(), 0);
    nodes_[name] = {{"gpus", ids},
                    {"model", pick({"T4", "T4", "A100"})},
                    {"offers", !chance(4)},
                    {"cpu", pick({8, 32})},
                    {"labels", {{"zone", pick({"east", "west"})}}},
                    {"resources", {{"rdma", pick({0, 1, 2})}}}};
    publish(name);
  }

  void change_node() {
    if (nodes_.empty()) return add_node();
    auto& [name, form] =
        *std::next(nodes_.begin(), static_cast<std::ptrdiff_t>(dice_.below(nodes_.size())));
    auto ids = form["gpus"].get<std::vector<int>>();
    // Nothing can follow a GPU that has no UUID through a renumbering.
    const bool may_renumber = !form.contains("uuids") && !ids.empty();
    switch (dice_.below(7)) {
      case 0:
        note("remove " + name);
        driver_.remove_node(name);
        nodes_.erase(std::string(name));
        return;
      case 1:
        form["cordoned"] = !form.value("cordoned", false);
        break;
      case 2:
        form["unhealthy"] = chance(2) ? Json::array() : Json::array({0});
        break;
      case 3:
        form["uuids"] = !form.value("uuids", true);
        break;
      case 4:
        if (may_renumber) ids.erase(ids.begin());
        break;
      case 5:
        if (may_renumber && !chance(2)) ids.push_back(100 + ++made_);
        break;
      default:
        if (may_renumber) dice_.shuffle(ids);
    }
    form["gpus"] = ids;
    publish(name);
  }

  Json any_form() {
    Json form = Json::parse(
        pick({R"({"gpu_request": 0.3})", R"({"gpu_request": 0.5})", R"({"gpu_request": 1})",
              R"({"gpu_request": 1})", R"({"gpu_request": 2})", R"({"gpu_mem": "9Gi"})",
              R"({"gpu_limit": 0.5})", R"({"gpu_request": 0.5, "gpu_count": 2})",
              R"({"gpu_request.init": 0.8, "gpu_request.main": 0.6, "gpu_request.other": 0.3})",
              R"({"gpu_request": 0.2, "exclusion": "x"})", R"({"vendor": 1})", R"({"vendor": 2})",
              "{}"}));
    form["cpu"] = pick({0, 1, 6});
    if (chance(3)) {
      form.update(Json::parse(
          pick({R"({"claim": "missing"})", R"({"claim": "ready"})", R"({"claim": ["n1"]})",
                R"({"selector": {"zone": "east"}})", R"({"on": "nowhere"})", R"({"port": 80})",
                R"({"resources": {"rdma": 1}})", R"({"apart": "host"})", R"({"spread": "zone"})",
                R"({"guarded": true})", R"({"gpu_model": "T4"})", R"({"gpu_model": "A100"})",
                R"({"spec": {"preemptionPolicy": "Never"}})"})));
    }
    if (!form.contains("gpu_request")) form.erase("gpu_model");
    form["grace"] = pick({0, 0, 20});
    return form;
  }

  void create(const Json& form) {
    const std::string name = fmt::format("p{}", ++made_);
    note(fmt::format("create {}: {}", name, form.dump()));
    forms_[name] = form;
    driver_.create(pod_from(name, name, form));
  }

  void add_job() {
    Json common{{"name", fmt::format("app{}", made_)},
                {"class", pick({0, 0, 5, 9})},
                {"ns", pick({"default", "default", "limited"})}};
    if (with_teams_) common["ns"] = pick({"default", "limited", "x", "y1", "y2", "z"});
    if (with_teams_ && !chance(3)) common["class"] = 0;
    const int size = chance(3) ? pick({2, 3, 4}) : 1;
    if (size > 1) {
      const std::string gang = chance(4) ? "reused" : fmt::format("g{}", made_);
      common["controller"] = common["name"];
      if (chance(4)) {
        common["labels"]["scheduling.x-k8s.io/pod-group"] = gang;
        driver_.set_group(*groups_.insert(text_of(common["ns"]) + '/' + gang).first,
                          GroupSize{size});
      } else {
        common.update({{"group_name", gang}, {"min_available", pick({size, size, size - 1})}});
      }
      if (chance(5)) common["group_level"] = "zone";
    }
    if (with_teams_ && size == 1 && chance(2))
      common.update({{"movable", true}, {"controller", common["name"]}});
    Json form = any_form();
    for (int member = 0; member < size; ++member) {
      if (chance(6)) form = any_form();
      form.update(common);
      create(form);
    }
  }

  void end_pod() {
    const auto& pods = driver_.api().pods();
    if (pods.empty()) return;
    const std::string uid =
        std::next(pods.begin(), static_cast<std::ptrdiff_t>(dice_.below(pods.size())))->first;
    const auto how = dice_.below(4);
    note(fmt::format("{} {}", std::array{"delete", "succeed", "fail", "replace"}[how], uid));
    how == 0 ? driver_.remove(uid) : how == 1 ? driver_.succeed(uid) : driver_.kill(uid);
    if (how == 3) create(Json(forms_[uid]));
  }

  void act() {
    using enum sim::Driver::BindFault;
    const auto roll = dice_.below(100);
    if (roll < 42) return add_job();
    if (roll < 78) return end_pod();
    if (roll < 88) return change_node();
    if (roll < 90) return add_node();
    if (roll < 92) return configure();
    if (roll < 96) {
      const auto fault = pick({kRefused, kReplyLost, kCrash});
      note(fmt::format("bind fault {}", static_cast<int>(fault)));
      driver_.bind_faults.resize(dice_.below(3));
      driver_.bind_faults.push_back(fault);
      return;
    }
    note("failover");
    driver_.fail_over(chance(2));
  }

  // Also judges the eviction, while the victim and its fellows are still there.
  void replace(const sim::Driver::Eviction& eviction) {
    const Time decided = driver_.now() - driver_.write_delay - driver_.watch_delay;
    if (decided > std::max({last_event_, configured_, last_start_}))
      fail(fault_of_eviction(driver_.api(), eviction, config_.settings.rules));
    // No priority then gives the job its room again.
    if (eviction.motive != effect::Motive::kPriority && !driver_.bind_faults.empty())
      amid_faults_.insert(eviction.victim.ref.uid);
    driver_.at(driver_.now() + 1s, [this, uid = eviction.victim.ref.uid] {
      replacements_[uid] = fmt::format("p{}", made_ + 1);
      create(Json(forms_[uid]));
    });
  }

  void check_replaced(const sim::Driver::Eviction& move) {
    const auto took_room = [&](const Start& start) {
      return start.uid == replacements_[move.victim.ref.uid] ||
             (start.time >= move.time && start.priority > move.victim.priority &&
              std::ranges::count(move.preemptors, start.uid, &PodRef::uid) == 0);
    };
    if (std::ranges::none_of(started_, took_room))
      fail(move.victim.ref.name + " was moved, and its replacement found no room");
  }

  // Every victim is made again, so two that evicted each other in turn would never stop.
  void check_evictions_end() {
    for (int round = 0; round < 4; ++round) {
      const std::size_t so_far = driver_.evictions().size();
      driver_.run_until(driver_.now() + 10min);
      if (driver_.evictions().size() == so_far) return;
    }
    fail("pods are still being evicted");
  }

  // For those made with the cluster in full view, and with nothing happening afterwards.
  void check_evictions() {
    const auto& evictions = driver_.evictions();
    for (; judged_ < evictions.size(); ++judged_) {
      const auto& [victim, node, preemptors, time, motive] = evictions[judged_];
      if (driver_.now() - time < 1min) return;
      if (preemptors.empty() && victim.gang.name.empty())
        fail(victim.ref.name + " was evicted for nobody");
      const Time decided = time - driver_.write_delay - driver_.watch_delay;
      if (preemptors.empty() || decided < last_event_ || amid_faults_.contains(victim.ref.uid))
        continue;
      ++evictions_judged[motive];
      const int priority = forms_[preemptors.front().uid]["class"];
      if (victim.priority >= priority + (motive == effect::Motive::kPriority ? 0 : 1))
        fail(victim.ref.name + " was evicted for no higher a pod");
      if (motive == effect::Motive::kMove) check_replaced(evictions[judged_]);
      // Its own, or a higher pod that takes the room, which may be that of another of the victims.
      const auto used_it = [&, &eviction = evictions[judged_]](const Start& start) {
        const bool own = std::ranges::count(eviction.preemptors, start.uid, &PodRef::uid) > 0;
        const auto made_room = [&](const sim::Driver::Eviction& each) {
          return each.time == eviction.time && each.node == start.node;
        };
        return start.time >= eviction.time &&
               (own || (start.priority > priority && std::ranges::any_of(evictions, made_room)));
      };
      if (std::ranges::none_of(started_, used_it)) fail(victim.ref.name + " was evicted in vain");
    }
  }

  // Of the lone pods that ask for one GPU, which is simple to judge.
  void check_nobody_waits_idly() {
    const sim::ApiServer& api = driver_.api();
    if (!driver_.engine().state().keeping().empty()) return;
    for (const auto& [uid, pod] : api.pods()) {
      const auto& demands = pod.pod.request.demands;
      const auto& models = pod.pod.request.models;
      if (!pod.waits() || !pod.pod.gang.name.empty() || pod.pod.ref.ns != "default" ||
          demands.size() != 1 || demands[0].count != 1)
        continue;
      for (const sim::SimNode& node : api.nodes()) {
        const auto has_gpus = [](const sim::SimPod* each) {
          return !each->allocation.gpus.empty();
        };
        const auto is_healthy = [&](const GpuSpec& gpu) {
          return gpu.device.healthy && allows_model(models, model_key(gpu.device.model));
        };
        if (sim::passes_filters(api, pod, node) && std::ranges::none_of(node.pods, has_gpus) &&
            std::ranges::any_of(node.spec.gpus, is_healthy))
          fail(fmt::format("{} waits beside the idle GPUs of {}", uid, node.spec.name));
      }
    }
  }

  bool with_teams_;
  sim::Random dice_;
  sim::Driver driver_;
  const Time zero_ = driver_.now();
  Config config_;
  Time configured_;
  Time last_event_;
  Time last_start_;
  std::set<std::string> amid_faults_;                // UIDs of victims
  std::map<std::string, std::string> replacements_;  // by UID
  std::map<std::string, Json> nodes_;
  std::map<std::string, NodeSpec> hardware_;  // with UUIDs, whatever the inventory says
  std::map<std::string, Json> forms_;
  std::set<std::string> groups_;
  std::vector<Start> started_;
  std::size_t judged_ = 0;
  int made_ = 0;
  std::vector<std::string> log_;
  std::string fault_;
};

// Histories in which little happened would prove little, so each motive must be judged `least`
// times. CELLSHARE_HISTORIES=FIRST-LAST runs other seeds.
void check_histories(bool with_teams, const char* usual_seeds,
                     const std::map<effect::Motive, int>& least) {
  const char* given = std::getenv("CELLSHARE_HISTORIES");
  const auto seeds = tokens(given == nullptr ? usual_seeds : given, "-");
  int starts = 0;
  std::map<effect::Motive, int> evictions;
  for (auto seed = parse_integer(seeds.front()).value(); seed <= parse_integer(seeds.back());
       ++seed) {
    History history(seed, with_teams);
    const std::string fault = history.run(80);
    REQUIRE_MESSAGE(fault.empty(), fault, "\nseed ", seed);
    starts += history.starts;
    for (const auto& [motive, count] : history.evictions_judged) evictions[motive] += count;
  }
  if (given != nullptr) return;
  CHECK(starts > 2000);
  for (const auto& [motive, count] : least) CHECK(evictions[motive] > count);
}

}  // namespace

TEST_CASE("no history overbooks, passes a quota, evicts in vain or leaves state behind") {
  check_histories(false, "1-200", {{effect::Motive::kPriority, 50}});
}

TEST_CASE("nor does one with teams break a guarantee, strand a moved pod or evict in turn") {
  check_histories(true, "1-200", {{effect::Motive::kReclaim, 30}, {effect::Motive::kMove, 5}});
}

}  // namespace cellshare::testing
