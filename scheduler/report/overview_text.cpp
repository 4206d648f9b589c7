#include "scheduler/report/overview.hpp"
#include "scheduler/report/wording.hpp"

#include <fmt/format.h>

namespace cellshare {
namespace {

using Ink = Screen::Ink;

void draw_bar(Screen& screen, std::int64_t part, std::int64_t whole, Ink ink) {
  constexpr int kWidth = 10;
  // Neither empty nor full unless it is, but for less than the smallest share that rounding left.
  const auto filled =
      part <= 0 ? 0
      : (whole - part) * kWholeGpu < whole
          ? kWidth
          : std::clamp<std::int64_t>((part * kWidth + whole / 2) / whole, 1, kWidth - 1);
  for (int cell = 0; cell < kWidth; ++cell)
    screen.add(cell < filled ? "█" : "░", cell < filled ? ink : Ink::kFaint);
}

void draw_gpu(Screen& screen, const GpuDevice& device, const GpuView& gpu, Feed feed) {
  screen.add("  share ", Ink::kFaint);
  draw_bar(screen, gpu.booked.share, kWholeGpu, Ink::kGreen);
  screen.add(fmt::format(" {:<5}", format_milli(gpu.booked.share))).add(" memory ", Ink::kFaint);
  draw_bar(screen, device.memory_bytes > 0 ? gpu.booked.bytes : 0, device.memory_bytes, Ink::kCyan);
  screen.add(fmt::format(
      " {:<15}", device.memory_bytes == 0
                     ? "unknown"
                     : format_bytes(gpu.booked.bytes) + '/' + format_bytes(device.memory_bytes)));
  if (feed == Feed::kUp) {
    const auto& use = gpu.sample.utilization;
    screen.add(" use ", Ink::kFaint);
    draw_bar(screen, use.value_or(0), kWholeGpu, gpu.hot ? Ink::kRed : Ink::kYellow);
    screen.add(use ? fmt::format(" {:>3}%", std::min((*use + 5) / 10, *use < kWholeGpu ? 99 : 100))
                   : "    ?");
  }
  screen.line(device.mig        ? " MIG"
              : !device.healthy ? " unhealthy"
              : gpu.hot         ? " hot"
              : gpu.idle        ? " idle"
                                : "",
              Ink::kRed);
}

std::string list_containers(const Tenant& pod) {
  std::string text;
  for (const auto& [name, booked] : pod.containers)
    text += fmt::format("{} {} {}", text.empty() ? ":" : ",", name, format_milli(booked.share));
  return text;
}

// Draws the nodes, which are in cell order, as a tree.
class StatusTree {
 public:
  StatusTree(const Overview& overview, Screen& screen) : feed_(overview.feed), screen_(screen) {
    for (const NodeView& node : overview.nodes) {
      for (const GpuSpec& gpu : node.spec->gpus)
        label_end_ = std::max(label_end_, label_start(node) + label_of(gpu).size());
    }
    draw_level(overview.nodes, 0, "");
  }

 private:
  static const EnclosingCell* cell_at(const NodeView& node, std::size_t depth) {
    return depth + 1 < node.spec->cells.size() ? &node.spec->cells[depth] : nullptr;
  }

  static std::string label_of(const GpuSpec& gpu) {
    return fmt::format("GPU {} {}", gpu.number(), gpu.device.model);
  }
  static std::size_t label_start(const NodeView& node) {
    return 4 * std::max<std::size_t>(node.spec->cells.size(), 1);
  }

  // Starts a line, and returns the indent of what hangs from it.
  std::string branch(const std::string& indent, bool last, bool root = false) {
    if (root) return "";
    screen_.add(indent + (last ? "└── " : "├── "), Ink::kFaint);
    return indent + (last ? "    " : "│   ");
  }

  void draw_level(std::span<const NodeView> nodes, std::size_t depth, const std::string& indent) {
    while (!nodes.empty()) {
      const EnclosingCell* cell = cell_at(nodes.front(), depth);
      std::size_t count = 1;
      while (cell != nullptr && count < nodes.size() && cell_at(nodes[count], depth) != nullptr &&
             *cell_at(nodes[count], depth) == *cell) {
        ++count;
      }
      const std::string inner = branch(indent, count == nodes.size(), depth == 0);
      if (cell == nullptr) {
        draw_node(nodes.front(), inner);
      } else {
        screen_.add(cell->id, Ink::kBold).line(fmt::format(" ({})", cell->type));
        draw_level(nodes.first(count), depth + 1, inner);
      }
      nodes = nodes.subspan(count);
    }
  }

  void draw_node(const NodeView& node, const std::string& indent) {
    screen_.add(node.spec->name, Ink::kBold);
    screen_.add(node.spec->cordoned ? "  cordoned" : "", Ink::kYellow);
    for (const std::string& taint : spell_taints(*node.spec))
      screen_.add("  taint " + taint, Ink::kYellow);
    screen_.line(
        node.closed ? fmt::format("  takes no GPU pod: {}", describe_cause(*node.closed)) : "",
        Ink::kRed);
    for (const std::string& warning : node.spec->warnings)
      screen_.add(indent, Ink::kFaint).line("! " + warning, Ink::kYellow);
    for (const GpuDevice& gpu : node.spec->excluded)
      screen_.line(fmt::format("{}GPU {} ({}) is in excludeGpus", indent, gpu.index, gpu.model),
                   Ink::kFaint);
    for (std::size_t position = 0; position < node.gpus.size(); ++position) {
      const GpuDevice& device = node.spec->gpus[position].device;
      const std::string inner = branch(indent, position + 1 == node.gpus.size());
      screen_.add(fmt::format("{:<{}}", label_of(node.spec->gpus[position]),
                              label_end_ - label_start(node)));
      draw_gpu(screen_, device, node.gpus[position], feed_);
      for (const Tenant& pod : node.gpus[position].tenants) {
        screen_.add(inner + "  ", Ink::kFaint);
        draw_bar(screen_, pod.booked.share, kWholeGpu, Ink::kGreen);
        screen_.line(fmt::format(" {:<5} {:<8} {}/{}{}{}", format_milli(pod.booked.share),
                                 pod.booked.bytes > 0 ? format_bytes(pod.booked.bytes) : "", pod.ns,
                                 pod.name, list_containers(pod),
                                 pod.state == "bound" ? "" : " (room kept for it)"));
      }
    }
  }

  Feed feed_;
  Screen& screen_;
  std::size_t label_end_ = 0;  // the column where the bars begin
};

// "2 hot GPUs, on a, b".
std::string describe_tally(const ConditionTally& tally, std::string_view noun,
                           std::string_view after) {
  const std::size_t more = tally.all_names - tally.first.size();
  return fmt::format("{}{} {}{}", counted(tally.count, noun), after, fmt::join(tally.first, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

void draw_attention(const Overview& overview, Screen& screen) {
  std::vector<std::string> notes;
  const auto note = [&](Condition condition, std::string_view noun, std::string_view after) {
    const ConditionTally& tally = overview.tallies[condition];
    if (tally.count > 0) notes.push_back(describe_tally(tally, noun, after));
  };
  note(Condition::kFailed, "failed GPU", ", on");
  for (const NodeView& node : overview.nodes) {
    for (const auto& [pod, text] : node.stranded)
      notes.push_back(fmt::format("{} on {}: {}", pod.full_name(), node.spec->name, text));
  }
  for (const ShortGang& gang : overview.short_gangs) {
    notes.push_back(
        fmt::format("the gang {}/{} has {} of the {} members that it needs, and {} waiting",
                    gang.ns, gang.name, gang.present, gang.minimum, gang.waiting));
  }
  note(Condition::kHot, "hot GPU", ", on");
  note(Condition::kIdle, "idle GPU", " with bookings, on");
  note(Condition::kUnder, "team", " waiting under a fair share:");
  note(Condition::kCordoned, "cordoned node", ":");
  if (notes.empty()) return;
  screen.line();
  screen.line("Needs attention:", Ink::kBold);
  for (const std::string& each : notes) screen.line("  " + each, Ink::kYellow);
}

void draw_waiting(const WaitingView& view, Screen& screen) {
  screen.add("  " + view.pod.full_name(), Ink::kYellow);
  screen.line(fmt::format("  {}{}", view.request, view.gated ? " (gated)" : ""));
  if (!view.cause.empty()) screen.line("    " + view.cause);
  for (const std::string& remedy : view.remedies) screen.line("    fix: " + remedy, Ink::kGreen);
  for (const WaitReason& reason : view.reasons) {
    if (reason.text != view.cause) screen.line("      " + reason.text, Ink::kFaint);
  }
}

}  // namespace

void draw_overview(const Overview& overview, Screen& screen) {
  const StatusTree tree(overview, screen);
  const Overview::Totals& totals = overview.totals;
  if (totals.nodes == 0) {
    screen.line("No node has GPUs that cellshare manages; `cellshare doctor` says why.");
  } else {
    screen.line(fmt::format("{}, {}: {} booked by {}", counted(totals.nodes, "node"),
                            counted(totals.gpus, "GPU"), format_milli(totals.booked_share),
                            counted(totals.pods, "pod")));
  }
  for (const auto& [owner, nodes] : overview.other_owners)
    screen.line(fmt::format("The GPUs of {} belong to {}.", name_some(nodes), owner), Ink::kFaint);
  draw_attention(overview, screen);
  draw_teams(overview.teams, screen);
  if (overview.waiting.empty()) return;
  screen.line();
  screen.line(fmt::format("{} waiting, in order:", counted(std::ssize(overview.waiting), "pod")),
              Ink::kBold);
  for (const WaitingView& view : overview.waiting) draw_waiting(view, screen);
}

}  // namespace cellshare
