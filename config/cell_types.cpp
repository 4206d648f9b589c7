#include "config/cell_types.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "topology/model.hpp"

namespace cellshare {
namespace {

constexpr std::size_t kMostTypes = 10'000;
constexpr std::size_t kLongestName = 128;  // each cell holds a copy
constexpr int kMostPriority = 1'000'000;

}  // namespace

CellTypes::CellTypes(const YamlEntry* section, Findings& findings) : findings_(findings) {
  if (section == nullptr) return;
  const auto entries = entries_of(*section, findings);
  if (entries.size() > kMostTypes) {
    findings.error(
        section->line,
        fmt::format("{} cell types are past the limit of {}", entries.size(), kMostTypes),
        "let like machines share one type");
    return;
  }
  for (const YamlEntry& entry : entries) {
    names_.push_back(types_.emplace(entry.key, CellType{entry.key, entry.line}).first->first);
  }
  for (const YamlEntry& entry : entries) read_type(entry);
  for (const YamlEntry& entry : entries) resolve(types_[entry.key]);
  for (const YamlEntry& entry : entries) require_number(types_[entry.key]);
}

const CellType* CellTypes::find(std::string_view name) const {
  const auto found = types_.find(name);
  return found == types_.end() ? nullptr : &found->second;
}

std::optional<std::string_view> CellTypes::closest_name(std::string_view name) const {
  // Suggestions are for files that people write; comparing every pair in a huge one is slow.
  constexpr std::size_t kMostCompared = 200;
  return closest(name, std::span(names_).first(std::min(names_.size(), kMostCompared)));
}

void CellTypes::read_type(const YamlEntry& entry) {
  CellType& type = types_[entry.key];
  const Fields fields(entry,
                      {"childCellType", "childCellNumber", "childCellPriority", "isNodeLevel"},
                      Fields::Unknown::kWarn, findings_);
  type.child = fields.text("childCellType").value_or("");
  if (std::max(type.name.size(), type.child.size()) > kLongestName) {
    type.usable = false;
    return findings_.error(entry.line,
                           fmt::format("a name here is past the limit of {} bytes", kLongestName),
                           "shorten the type's name or its childCellType");
  }
  type.children = fields.number("childCellNumber", 1, kMostCells).value_or(0);
  const auto node_level = fields.flag("isNodeLevel");
  type.marked_node_level = node_level.value_or(false);
  type.any_number = fields.find("childCellNumber") == nullptr;
  type.usable = !type.child.empty() && (type.children > 0 || type.any_number) &&
                (node_level || fields.find("isNodeLevel") == nullptr);
  if (type.child.empty()) {
    findings_.error(entry.line, fmt::format("{} has no childCellType", type.name),
                    "name a GPU model or another cell type there");
  }

  const auto priority = fields.number("childCellPriority", -kMostPriority, kMostPriority);
  if (type.child.empty()) return;
  if (const auto* child = find(type.child)) {
    if (priority.value_or(0) == 0) return;
    findings_.warning(
        fields.line("childCellPriority"),
        fmt::format("childCellPriority has no effect, as {} is no GPU model", child->name),
        "move it to the type that holds the GPUs");
    return;
  }
  if (priority) note_priority(type, *priority, fields.line("childCellPriority"));
  if (const auto meant = closest_name(type.child); meant && *meant != type.name) {
    findings_.warning(
        fields.line("childCellType"),
        fmt::format("{} is no cell type, so it is taken for a GPU model", quote(type.child)),
        fmt::format("write {} if that was meant", *meant));
  }
}

void CellTypes::require_number(const CellType& type) {
  const CellType* child = find(type.child);
  const bool may_hold_nodes = type.level == CellLevel::kAboveNode ||
                              (child != nullptr && !child->usable && !type.marked_node_level);
  if (!type.any_number || may_hold_nodes) return;
  findings_.error(type.line, fmt::format("{} has no childCellNumber", type.name),
                  "say there how many children each such cell has");
}

void CellTypes::note_priority(const CellType& type, int priority, int line) {
  if (priority < 0 || priority > 100) {
    findings_.warning(line, fmt::format("childCellPriority {} is outside 0 to 100", priority),
                      "it works, since only the order matters, but 0 to 100 is usual");
  }
  int& known = model_priorities_.emplace(model_key(type.child), priority).first->second;
  if (known == priority) return;
  findings_.warning(line,
                    fmt::format("{} has priority {} here and {} above, and the higher is used",
                                type.child, priority, known),
                    "give a model one priority");
  known = std::max(known, priority);
}

// Follows the chain of children down to a GPU model or a known type, then works back up.
void CellTypes::resolve(CellType& start) {
  std::vector<CellType*> chain;
  std::set<const CellType*> visited;
  for (auto next = types_.find(start.name); next != types_.end() && next->second.height == 0;
       next = types_.find(next->second.child)) {
    CellType& type = next->second;
    if (visited.insert(&type).second) {
      chain.push_back(&type);
      continue;
    }
    std::string cycle;
    for (auto member = std::ranges::find(chain, &type); member != chain.end(); ++member) {
      cycle += (*member)->name + " -> ";
      (*member)->usable = false;
    }
    findings_.error(type.line, fmt::format("the types form a cycle: {}{}", cycle, type.name),
                    "make the lowest one's childCellType a GPU model");
    break;
  }
  std::for_each(chain.rbegin(), chain.rend(), [this](CellType* type) { derive(*type); });
}

void CellTypes::derive(CellType& type) {
  const CellType* child = find(type.child);
  type.height = 1 + (child != nullptr ? child->height : 0);
  type.usable = type.usable && (child == nullptr || child->usable);
  if (!type.usable) return;
  const auto refuse = [&](std::string cause, std::string fix) {
    findings_.error(type.line, std::move(cause), std::move(fix));
    type.usable = false;
  };
  if (type.height > kDeepestCells) {
    return refuse(fmt::format("{} is nested past the limit of {} levels", type.name, kDeepestCells),
                  "remove levels");
  }
  if (child != nullptr && child->level != CellLevel::kWithinNode) {
    type.level = CellLevel::kAboveNode;
    if (!type.marked_node_level) return;
    return findings_.warning(
        type.line, fmt::format("{} holds nodes, so its isNodeLevel is ignored", type.name),
        "mark only the type that stands for one machine");
  }
  if (type.marked_node_level) type.level = CellLevel::kNode;
  type.usable = !type.any_number;
  type.gpus = type.children * (child != nullptr ? child->gpus : 1);
  if (type.gpus > kMostGpusPerNode) {
    refuse(fmt::format("{} holds {} GPUs, and the limit is {} a node", type.name, type.gpus,
                       kMostGpusPerNode),
           "lower childCellNumber, or set isNodeLevel on the type that stands for one machine");
  }
}

}  // namespace cellshare
