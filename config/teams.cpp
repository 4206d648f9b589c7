#include "config/teams.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantity.hpp"
#include "base/text.hpp"

namespace cellshare {
namespace {

void add_stated(GpuLimit& sum, const GpuLimit& more) {
  for (const auto side : {&GpuLimit::share, &GpuLimit::bytes}) {
    if (more.*side == GpuLimit::kUnlimited) continue;
    const std::int64_t before = sum.*side == GpuLimit::kUnlimited ? 0 : sum.*side;
    sum.*side = before + std::min(more.*side, GpuLimit::kUnlimited - 1 - before);
  }
}

void note_excesses(const GpuLimit& promised, const GpuLimit& there, const std::string& model,
                   std::vector<std::string>& found) {
  const std::string kind = model.empty() ? "" : " of the model " + quote(model);
  if (promised.share != GpuLimit::kUnlimited && promised.share > there.share) {
    found.push_back(fmt::format("{} GPUs{}, of {}", format_milli(promised.share), kind,
                                format_milli(there.share)));
  }
  if (promised.bytes != GpuLimit::kUnlimited && promised.bytes > there.bytes) {
    found.push_back(fmt::format("{} of GPU memory{}, of {}", format_bytes(promised.bytes), kind,
                                format_bytes(there.bytes)));
  }
}

}  // namespace

const TeamSettings* Teams::named(std::string_view name) const {
  const auto found = std::ranges::find(all, name, &TeamSettings::name);
  return found == all.end() ? nullptr : &*found;
}

const TeamSettings* Teams::holding(std::string_view ns) const {
  const std::string name = lower(ns);
  // There may be thousands, which the text around their stars rules out cheaply.
  const auto matches = [&](std::string_view pattern) {
    const auto star = pattern.find('*');
    if (star == std::string_view::npos) return pattern == name;
    return name.starts_with(pattern.substr(0, star)) &&
           name.ends_with(pattern.substr(pattern.rfind('*') + 1)) && matches_pattern(name, pattern);
  };
  const auto found = std::ranges::find_if(
      all, [&](const TeamSettings& team) { return std::ranges::any_of(team.namespaces, matches); });
  return found == all.end() ? nullptr : &*found;
}

std::string Teams::name_for(std::string_view ns) const {
  if (const TeamSettings* team = holding(ns)) return team->name;
  return (named(ns) == nullptr ? "" : "namespace/") + std::string(ns);
}

GpuLimit total_of(const Quota& guarantee) {
  if (guarantee.total.is_stated()) return guarantee.total;
  GpuLimit sum;
  for (const auto& [model, part] : guarantee.models) add_stated(sum, part);
  return sum;
}

void add_guarantee(Quota& sum, const Quota& more) {
  // A part that is good for any model leaves the sum's models unbounded.
  const bool by_model = !sum.total.is_stated() && !more.total.is_stated();
  if (by_model || !sum.is_stated()) {
    sum.total = more.total;
    for (const auto& [model, part] : more.models) add_stated(sum.models[model], part);
  } else if (more.is_stated()) {
    sum = {total_of(sum)};
    add_stated(sum.total, total_of(more));
  }
}

std::vector<std::string> excesses(const Quota& promised, const Quota& there) {
  std::vector<std::string> found;
  note_excesses(total_of(promised), there.total, "", found);
  for (const auto& [model, part] : promised.models) {
    if (const auto limit = there.models.find(model); limit != there.models.end())
      note_excesses(part, limit->second, model, found);
  }
  return found;
}

std::vector<std::string> unmet_guarantees(const Teams& teams, Quota cluster) {
  std::map<std::string_view, const TeamSettings*> by_name;
  for (const TeamSettings& team : teams.all) by_name.emplace(team.name, &team);
  const auto parent_of = [&](const TeamSettings& team) {
    return team.parent.empty() ? nullptr : by_name[team.parent];
  };
  Quota promised;
  for (const TeamSettings& team : teams.all) {
    const TeamSettings* above = parent_of(team);
    if (above == nullptr) add_stated(promised.total, total_of(team.guarantee));
    for (const auto& [model, part] : team.guarantee.models) {
      cluster.models.try_emplace(model, GpuLimit{0, 0});
      const TeamSettings* covering = above;
      while (covering != nullptr && !covering->guarantee.models.contains(model))
        covering = parent_of(*covering);
      if (covering == nullptr) add_stated(promised.models[model], part);
    }
  }
  return excesses(promised, cluster);
}

}  // namespace cellshare
