#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "scheduler/report/causes.hpp"
#include "scheduler/report/explanation.hpp"

namespace cellshare {
namespace {

void draw_section(Screen& screen, const std::string& title, const std::vector<std::string>& items) {
  if (items.empty()) return;
  screen.line();
  screen.line(title, Screen::Ink::kBold);
  for (const std::string& item : items) screen.line("  " + item);
}

std::string describe_miss(const Explanation::Miss& miss) {
  std::string text = miss.node + ": ";
  for (const Obstacle& obstacle : miss.obstacles)
    text += (&obstacle == miss.obstacles.data() ? "" : ". Also, ") + obstacle.detail;
  return text;
}

// Past the first few, the nearest node of each reason stands for the rest.
std::vector<std::string> describe_misses(std::span<const Explanation::Miss> misses, bool all) {
  constexpr std::size_t kListed = 10;
  std::vector<std::string> rows;
  std::map<Cause, std::pair<std::size_t, int>> folded;  // its row, and how many more
  for (const auto& miss : misses) {
    const Cause cause = miss.obstacles.front().cause;
    if (!all &&
        (rows.size() >= kListed || cause == Cause::kNotManaged || cause == Cause::kOtherOwner)) {
      const auto [fold, first] = folded.try_emplace(cause, rows.size(), 0);
      fold->second.second += static_cast<int>(!first);
      if (!first) continue;
    }
    rows.push_back(describe_miss(miss));
  }
  for (const auto& [reason, fold] : folded) {
    if (fold.second > 0)
      rows[fold.first] += fmt::format(" (and {} more for this reason; see --all)", fold.second);
  }
  return rows;
}

}  // namespace

void draw_explanation(const Explanation& explanation, bool all_nodes, Screen& screen) {
  const auto& [pod, state, request, fits_alone, place, misses, diagnosis, troubles, notes] =
      explanation;
  const bool unbound = state == "waiting" || state == "dry-run";
  const std::string where =
      !place                ? ""
      : place->gpus.empty() ? place->node
                            : fmt::format("{}, GPU {}", place->node, fmt::join(place->gpus, ","));
  const std::string verdict = state == "bound" ? "is on " + where
                              : state == "finished"
                                  ? "has finished" + (place ? "; it was on " + where : "")
                              : state == "waiting" ? "is waiting"
                              : place              ? "would go to " + where
                                                   : "would wait";
  screen.add(pod.full_name(), Screen::Ink::kBold);
  screen.line(' ' + verdict, place && state != "waiting" && troubles.empty()
                                 ? Screen::Ink::kGreen
                                 : Screen::Ink::kYellow);
  if (!request.empty())
    screen.line(fmt::format("It {} for {}.", unbound ? "asks" : "asked", request));

  draw_section(screen, "Needs attention", troubles);
  // The nearest miss has a section of its own.
  const bool by_miss = !fits_alone && !misses.empty() && diagnosis.cause.starts_with(kFitsNowhere);
  if (!by_miss && !diagnosis.cause.empty())
    draw_section(screen, state == "waiting" ? "Why it waits" : "Why it would wait",
                 {diagnosis.cause});
  if (place && state != "waiting") draw_section(screen, "Why there", place->why);
  std::span<const Explanation::Miss> rest = misses;
  if (!fits_alone && !rest.empty()) {
    draw_section(screen, "Nearest miss", {describe_miss(rest.front())});
    rest = rest.subspan(1);
  }
  draw_section(screen, fits_alone ? "Ruled out" : "Also ruled out",
               describe_misses(rest, all_nodes));
  draw_section(screen, by_miss ? "What would make it fit" : "What to do", diagnosis.remedies);
  draw_section(screen, "Notes", notes);
}

std::string write_explanation(const Explanation& explanation) {
  using Json = nlohmann::ordered_json;
  const auto& [pod, state, request, fits_alone, place, misses, diagnosis, troubles, notes] =
      explanation;
  Json json{{"namespace", pod.ns},
            {"name", pod.name},
            {"state", state},
            {"request", request},
            {"reason", diagnosis.reason},
            {"cause", diagnosis.cause},
            {"place", nullptr},
            {"ruledOut", Json::array()},
            {"remedies", diagnosis.remedies},
            {"troubles", troubles},
            {"notes", notes}};
  if (place) {
    json["place"] = {{"node", place->node},
                     {"gpus", place->gpus},
                     {"score", Json::object()},
                     {"why", place->why}};
    for (const auto& [term, value] : place->score) json["place"]["score"][term] = value;
  }
  for (const auto& miss : misses) {
    Json reasons = Json::array();
    for (const Obstacle& each : miss.obstacles)
      reasons.push_back({{"reason", cause_name(each.cause)}, {"text", each.detail}});
    json["ruledOut"].push_back({{"node", miss.node}, {"reasons", std::move(reasons)}});
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace cellshare
