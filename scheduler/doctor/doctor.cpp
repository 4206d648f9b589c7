#include "scheduler/doctor/doctor.hpp"

#include <fmt/format.h>

#include "base/json_writer.hpp"
#include "scheduler/doctor/checks.hpp"

namespace cellshare {
namespace {

constexpr std::array kStatusNames{"ok", "skipped", "warning", "failed"};

class Examination {
 public:
  // False if the check could not be made.
  bool check(const char* link, const std::function<checks::Verdicts()>& run) {
    checks::Verdicts found;
    bool made = false;
    try {
      found = run();
      made = true;
    } catch (const Forbidden& error) {
      found = {checks::skipped(error.what())};
    } catch (const InputError& error) {
      found = {checks::failed(error.what(), "")};
    }
    for (Finding& each : found) {
      each.link = link;
      findings.push_back(std::move(each));
    }
    return made;
  }

  std::vector<Finding> findings;
};

checks::Verdicts check_installation(Snapshot& snapshot) {
  snapshot.find_installation();
  const auto& chart = snapshot.installation;
  if (chart) return {checks::ok(fmt::format("{} in the namespace {}", chart->name(), chart->ns()))};
  return {checks::warning("no Deployment has the chart's labels",
                          "install the chart, unless you run cellshare another way")};
}

}  // namespace

std::vector<Finding> examine(const InspectOptions& options, const std::optional<std::string>& probe,
                             const std::string& hand_over) {
  Examination exam;
  std::optional<Snapshot> opened;
  const auto connect = [&]() -> checks::Verdicts {
    Remote& remote = opened.emplace(options).remote;
    try {
      for (const char* path : {"/api/v1/nodes?limit=1", "/api/v1/pods?limit=1"}) remote.get(path);
    } catch (const Forbidden& error) {
      reject("{}", error.what());  // nothing can be checked without these
    }
    return {checks::ok(fmt::format("Kubernetes {} at {}",
                                   remote.get("/version")["gitVersion"].text(), remote.server()))};
  };
  if (!exam.check("cluster", connect)) return exam.findings;
  Snapshot& snapshot = *opened;
  exam.check("chart", [&] { return check_installation(snapshot); });
  const bool loaded = exam.check("config", [&] {
    if (snapshot.chart_hidden && options.config.empty())
      throw Forbidden("the chart's cell file could not be read; give --config");
    snapshot.load_config();
    return checks::Verdicts{};
  });
  const Survey survey = survey_nodes(snapshot);
  snapshot.read_pods();

  exam.check("permissions", [&] { return checks::permissions(snapshot); });
  exam.check("scheduler", [&] { return checks::scheduler(snapshot); });
  exam.check("extender", [&] { return checks::extender(snapshot); });
  exam.check("webhook", [&] { return checks::webhook(snapshot); });
  exam.check("certificate", [&] { return checks::certificate(snapshot); });
  exam.check("policies", [&] { return checks::policies(snapshot); });
  exam.check("agents", [&] { return checks::agents(snapshot, survey); });
  exam.check("driver", [&] { return checks::driver(survey); });
  exam.check("annotations", [&] { return checks::annotations(survey); });
  exam.check("handover", [&] { return checks::handovers(snapshot); });
  if (!hand_over.empty())
    exam.check("handover", [&] { return checks::handover(snapshot, hand_over); });
  if (loaded) exam.check("config", [&] { return checks::config(snapshot, survey); });
  exam.check("prometheus", [&] { return checks::prometheus(snapshot); });
  if (probe) exam.check("probe", [&] { return checks::probe(snapshot, *probe); });
  return exam.findings;
}

bool any_failed(const std::vector<Finding>& findings) {
  return std::ranges::count(findings, Finding::Status::kFailed, &Finding::status) > 0;
}

void draw_findings(const std::vector<Finding>& findings, Screen& screen) {
  constexpr std::array kInks{Screen::Ink::kGreen, Screen::Ink::kFaint, Screen::Ink::kYellow,
                             Screen::Ink::kRed};
  for (const Finding& each : findings) {
    const int status = static_cast<int>(each.status);
    screen.add(fmt::format("{:<9}", kStatusNames.at(status)), kInks.at(status));
    screen.add(fmt::format("{:<13}", each.link), Screen::Ink::kBold).line(each.detail);
    if (!each.fix.empty()) screen.line(fmt::format("{:<22}fix: {}", "", each.fix));
  }
}

std::string write_findings(const std::vector<Finding>& findings) {
  auto items = OrderedJson::array();
  for (const Finding& each : findings) {
    items.push_back({{"link", each.link},
                     {"status", kStatusNames.at(static_cast<int>(each.status))},
                     {"detail", each.detail},
                     {"fix", each.fix}});
  }
  return dump_json({{"ok", !any_failed(findings)}, {"checks", items}});
}

}  // namespace cellshare
