#include "config/teams_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "annotations/allocation.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"
#include "topology/model.hpp"

namespace cellshare {
namespace {

constexpr std::size_t kMostTeams = 2000;
constexpr std::size_t kMostListed = 20'000;  // namespaces, in all the teams
constexpr std::size_t kMostPatterns = 2000;  // of those, the ones with a *
constexpr std::size_t kLongestLabel = 63;
constexpr std::size_t kMostCompared = 200;  // for a suggestion
constexpr int kDeepest = 8;
constexpr int kHeaviest = 1'000'000;

GpuLimit read_limit(const Fields& fields) {
  const auto amount = [&](std::string_view key, std::int64_t scale, const char* fix) {
    const auto typed = fields.text(key);
    if (!typed) return GpuLimit::kUnlimited;
    const auto value = parse_quantity(*typed, scale);
    if (!value || !value->exact) fields.wrong(key, fix);
    return value.value_or(Quantity{}).value;
  };
  GpuLimit limit{amount("gpu", kWholeGpu, "write a number of GPUs, such as 4 or 2.5"),
                 amount("memory", 1, "write a quantity such as 64Gi")};
  fields.doubt_if_tiny("memory", limit.bytes);
  return limit;
}

void doubt_if_blank(const YamlEntry& entry, Findings& findings) {
  if (!entry.value.IsNull()) return;
  findings.warning(entry.line, quote(entry.key) + " has no figure, and so is ignored",
                   "write gpu or memory under it, with gpu: 0 for none, or remove it");
}

Quota read_quota(const YamlEntry& entry, Findings& findings) {
  const Fields fields(entry, {"gpu", "memory", "models"}, Fields::Unknown::kError, findings);
  doubt_if_blank(entry, findings);
  Quota quota{read_limit(fields)};
  const YamlEntry* models = fields.find("models");
  if (models == nullptr) return quota;
  for (const YamlEntry& model : entries_of(*models, findings)) {
    doubt_if_blank(model, findings);
    const GpuLimit limit =
        read_limit(Fields(model, {"gpu", "memory"}, Fields::Unknown::kError, findings));
    if (!quota.models.emplace(model_key(model.key), limit).second) {
      findings.error(model.line, "the model " + quote(model.key) + " has a second quota here",
                     "remove one");
    }
  }
  return quota;
}

bool is_made_of(std::string_view name, std::string_view marks) {
  return !name.empty() && name.size() <= kLongestLabel && std::ranges::all_of(name, [&](char each) {
    return (each >= 'a' && each <= 'z') || (each >= '0' && each <= '9') ||
           marks.find(each) != std::string_view::npos;
  });
}

TeamSettings read_team(const YamlEntry& entry, Findings& findings) {
  const Fields fields(entry, {"parent", "namespaces", "guarantee", "limit", "weight"},
                      Fields::Unknown::kError, findings);
  TeamSettings team{.name = entry.key,
                    .parent = fields.text("parent").value_or(""),
                    .weight = fields.number("weight", 1, kHeaviest).value_or(1),
                    .line = entry.line};
  if (!is_made_of(lower(team.name), "-_.")) {
    findings.error(entry.line, quote(team.name) + " is no name for a team",
                   "use up to 63 letters, digits, dashes, dots and underscores");
  }
  for (const std::string& typed : fields.names("namespaces").value_or(team.namespaces)) {
    for (const std::string_view name : tokens(typed, ", ")) {
      team.namespaces.push_back(lower(name));
      if (is_made_of(team.namespaces.back(), "-*")) continue;
      findings.error(fields.line("namespaces"), "no namespace can be called " + quote(name),
                     "use up to 63 letters, digits and dashes, with * for any text");
    }
  }
  if (const YamlEntry* quota = fields.find("guarantee"))
    team.guarantee = read_quota(*quota, findings);
  std::erase_if(team.guarantee.models, [](const auto& each) { return !each.second.is_stated(); });
  if (const YamlEntry* quota = fields.find("limit")) team.limit = read_quota(*quota, findings);
  return team;
}

// Leaves a tree, whatever was wrong. Returns each team's depth.
std::vector<int> check_parents(Teams& teams, Findings& findings) {
  std::vector<std::string_view> names;
  std::map<std::string, const TeamSettings*> by_key;
  for (const TeamSettings& team : teams.all) {
    names.emplace_back(team.name);
    if (!by_key.emplace(lower(team.name), &team).second)
      findings.error(team.line, "there is a second team " + quote(team.name), "rename one");
  }
  for (TeamSettings& team : teams.all) {
    if (team.parent.empty()) continue;
    const auto parent = by_key.find(lower(team.parent));
    if (parent == by_key.end()) {
      const auto meant =
          closest(team.parent, std::span(names).first(std::min(names.size(), kMostCompared)));
      findings.error(team.line, "there is no team " + quote(team.parent) + " to be the parent",
                     meant ? "write " + std::string(*meant) : "add that team");
    }
    team.parent = parent == by_key.end() ? "" : parent->second->name;
  }
  std::vector<int> depths;
  for (TeamSettings& team : teams.all) {
    int& depth = depths.emplace_back();
    for (const TeamSettings* each = &team; !each->parent.empty() && depth < kDeepest; ++depth)
      each = by_key.at(lower(each->parent));
    if (depth < kDeepest) continue;
    findings.error(team.line,
                   fmt::format("the parents of {} form a loop, or more than {} levels",
                               quote(team.name), kDeepest),
                   "remove a parent");
    team.parent.clear();
  }
  return depths;
}

// Both have a *, so only their ends can tell them apart.
bool may_overlap(std::string_view a, std::string_view b) {
  const auto head = std::min(a.find('*'), b.find('*'));
  const auto tail = std::min(a.size() - a.rfind('*'), b.size() - b.rfind('*')) - 1;
  return a.substr(0, head) == b.substr(0, head) &&
         a.substr(a.size() - tail) == b.substr(b.size() - tail);
}

using Listed = std::pair<std::string_view, const TeamSettings*>;
using PatternsByHead = std::multimap<std::string_view, const Listed*>;  // by the text before the *

// The first pattern of another team that takes in this name, or may share a name with this pattern.
const Listed* rival_of(const Listed& each, const PatternsByHead& patterns) {
  const std::string_view head = each.first.substr(0, each.first.find('*'));
  const bool is_pattern = head.size() < each.first.size();
  const Listed* first = nullptr;
  const auto compare = [&](const Listed* other) {
    if (other->second == each.second || (first != nullptr && first < other)) return;
    if (is_pattern ? other->second < each.second && may_overlap(each.first, other->first)
                   : matches_pattern(each.first, other->first)) {
      first = other;
    }
  };
  for (std::size_t length = 0; length <= std::min(head.size(), kLongestLabel); ++length) {
    for (auto [at, end] = patterns.equal_range(head.substr(0, length)); at != end; ++at)
      compare(at->second);
  }
  for (auto at = patterns.upper_bound(head);
       is_pattern && at != patterns.end() && at->first.starts_with(head); ++at) {
    compare(at->second);
  }
  return first;
}

void check_namespaces(const Teams& teams, int line, Findings& findings) {
  std::vector<Listed> listed;
  std::vector<Listed> patterns;
  for (const TeamSettings& team : teams.all) {
    for (const std::string& name : team.namespaces) {
      listed.emplace_back(name, &team);
      if (name.find('*') != std::string::npos) patterns.push_back(listed.back());
    }
  }
  if (listed.size() > kMostListed || patterns.size() > kMostPatterns) {
    return findings.error(
        line, "the teams list too many namespaces",
        fmt::format("list at most {}, of which {} may have a *", kMostListed, kMostPatterns));
  }
  PatternsByHead by_head;
  for (const Listed& each : patterns)
    by_head.emplace(each.first.substr(0, each.first.find('*')), &each);
  std::map<std::string_view, const TeamSettings*> owners;
  for (const Listed& each : listed) {
    const TeamSettings& team = *each.second;
    const bool is_pattern = each.first.find('*') != std::string_view::npos;
    const Listed* rival = rival_of(each, by_head);
    const TeamSettings* other = owners.insert(each).first->second;
    if (other == &team && rival != nullptr && !is_pattern) other = rival->second;
    if (other != &team) {
      findings.error(team.line,
                     fmt::format("the namespace {} is in two teams, {} and {}", quote(each.first),
                                 quote(other->name), quote(team.name)),
                     "take it out of one");
    } else if (rival != nullptr) {
      findings.warning(
          team.line,
          fmt::format("a namespace that matches both {} and {} is in two teams, and "
                      "counts for the first, {}",
                      quote(rival->first), quote(each.first), quote(rival->second->name)),
          "narrow one of them if that is not what you mean");
    }
  }
}

// From the leaves up, since a team that states no guarantee has its children's.
void check_guarantees(Teams& teams, const std::vector<int>& depths, Findings& findings) {
  std::map<std::string, Quota> of_children;
  for (int depth = kDeepest; depth >= 0; --depth) {
    for (std::size_t number = 0; number < teams.all.size(); ++number) {
      if (depths[number] != depth) continue;
      TeamSettings& team = teams.all[number];
      const Quota& children = of_children[team.name];
      if (!team.guarantee.is_stated()) team.guarantee = children;
      for (const std::string& excess : excesses(children, team.guarantee)) {
        findings.error(team.line,
                       fmt::format("the teams under {} are guaranteed more than it is: {}",
                                   quote(team.name), excess),
                       "raise its guarantee, or lower theirs");
      }
      for (const std::string& excess : excesses(team.guarantee, team.limit)) {
        findings.error(team.line,
                       fmt::format("{} is guaranteed more than its limit allows: {}",
                                   quote(team.name), excess),
                       "raise the limit, or lower the guarantee");
      }
      for (const auto& [model, part] : team.guarantee.models) {
        for (const std::string& excess : excesses({part}, {team.guarantee.total})) {
          findings.warning(team.line,
                           fmt::format("{} is guaranteed more of the model {} than in all: {}",
                                       quote(team.name), quote(model), excess),
                           "raise the total, or leave it out");
        }
      }
      add_guarantee(of_children[team.parent], team.guarantee);
    }
  }
}

}  // namespace

Quotas read_quotas(const YamlEntry& section, Findings& findings) {
  Quotas quotas;
  // Namespaces are in lower case, so any other spelling could only limit nobody.
  for (const YamlEntry& space : entries_of(section, findings)) {
    const std::string name = lower(space.key);
    if (!is_made_of(name, "-")) {
      findings.warning(space.line, "no namespace can be called " + quote(space.key),
                       "name one namespace, or give several to a team with a limit");
    }
    if (!quotas.insert_or_assign(name, read_quota(space, findings)).second) {
      findings.warning(space.line,
                       quote(name) + " has a second quota here, which replaces the first",
                       "remove one");
    }
  }
  return quotas;
}

void compare_with_quotas(const Teams& teams, const Quotas& quotas, Findings& findings) {
  std::set<std::string_view> parents;
  for (const TeamSettings& team : teams.all) parents.insert(team.parent);
  for (const TeamSettings& team : teams.all) {
    const auto is_capped = [&](const std::string& ns) {
      return quotas.contains(ns) && quotas.at(ns).total.share != GpuLimit::kUnlimited;
    };
    if (parents.contains(team.name) || team.namespaces.empty() ||
        !std::ranges::all_of(team.namespaces, is_capped))
      continue;
    Quota allowed{{.share = 0}};
    for (const std::string& ns : team.namespaces) allowed.total.share += quotas.at(ns).total.share;
    for (const std::string& excess : excesses(team.guarantee, allowed)) {
      findings.warning(team.line,
                       fmt::format("{} is guaranteed more than its namespaces' quotas allow: {}",
                                   quote(team.name), excess),
                       "raise the quotas, or lower the guarantee");
    }
  }
}

Teams read_teams(const YamlEntry& section, Findings& findings) {
  const std::vector<YamlEntry> entries = entries_of(section, findings);
  Teams teams;
  if (entries.size() > kMostTeams) {
    findings.error(section.line, fmt::format("there are {} teams", entries.size()),
                   fmt::format("the limit is {}", kMostTeams));
    return teams;
  }
  for (const YamlEntry& entry : entries) teams.all.push_back(read_team(entry, findings));
  check_guarantees(teams, check_parents(teams, findings), findings);
  check_namespaces(teams, section.line, findings);
  return teams;
}

}  // namespace cellshare
