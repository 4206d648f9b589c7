#include <array>

#include "base/json_writer.hpp"
#include "scheduler/report/overview.hpp"
#include "scheduler/report/wording.hpp"

namespace cellshare {
namespace {

double in_gpus(std::int64_t milli) {
  return static_cast<double>(milli) / kWholeGpu;
}

OrderedJson tenant_json(const Tenant& pod) {
  OrderedJson json{{"namespace", pod.ns},
                   {"name", pod.name},
                   {"share", in_gpus(pod.booked.share)},
                   {"memoryBytes", pod.booked.bytes},
                   {"state", pod.state}};
  for (const auto& [name, booked] : pod.containers)
    json["containers"].push_back(
        {{"name", name}, {"share", in_gpus(booked.share)}, {"memoryBytes", booked.bytes}});
  return json;
}

OrderedJson gpu_json(const GpuSpec& spec, const GpuView& gpu) {
  const GpuDevice& device = spec.device;
  const auto& [utilization, used_bytes] = gpu.sample;
  OrderedJson json{{"index", device.index},
                   {"uuid", device.uuid},
                   {"model", device.model},
                   {"cellId", spec.cell_id},
                   {"healthy", device.healthy},
                   {"mig", device.mig},
                   {"memoryBytes", device.memory_bytes},
                   {"bookedShare", in_gpus(gpu.booked.share)},
                   {"bookedBytes", gpu.booked.bytes},
                   {"utilization", utilization ? OrderedJson(in_gpus(*utilization)) : nullptr},
                   {"usedBytes", used_bytes ? OrderedJson(*used_bytes) : nullptr},
                   {"hot", gpu.hot},
                   {"idle", gpu.idle},
                   {"pods", OrderedJson::array()}};
  if (spec.instance >= 0) json["instance"] = spec.instance;
  for (const Tenant& pod : gpu.tenants) json["pods"].push_back(tenant_json(pod));
  return json;
}

OrderedJson node_json(const NodeView& node) {
  const NodeSpec& spec = *node.spec;
  OrderedJson json{{"name", spec.name},
                   {"cells", OrderedJson::array()},
                   {"warnings", spec.warnings},
                   {"closed", node.closed ? describe_cause(*node.closed) : ""},
                   {"cordoned", spec.cordoned},
                   {"taints", spell_taints(spec)},
                   {"stranded", OrderedJson::array()},
                   {"links", OrderedJson::array()},
                   {"gpus", OrderedJson::array()}};
  for (const EnclosingCell& cell : spec.cells) {
    if (!cell.path.empty()) json["cells"].push_back({{"type", cell.type}, {"id", cell.id}});
  }
  for (const StrandedPod& each : node.stranded) {
    json["stranded"].push_back(
        {{"namespace", each.pod.ns}, {"name", each.pod.name}, {"text", each.text}});
  }
  for (int position = 0; position < std::ssize(node.gpus); ++position) {
    std::vector<int> row(node.gpus.size());
    for (int peer = 0; peer < std::ssize(row); ++peer) row[peer] = spec.links.at(position, peer);
    json["links"].push_back(row);
    json["gpus"].push_back(gpu_json(spec.gpus[position], node.gpus[position]));
  }
  return json;
}

OrderedJson waiting_json(const WaitingView& view) {
  OrderedJson json{{"namespace", view.pod.ns},
                   {"name", view.pod.name},
                   {"created", view.created},
                   {"request", view.request},
                   {"gated", view.gated},
                   {"gang", view.gang.substr(view.gang.find('/') + 1)},
                   {"cause", view.cause},
                   {"remedies", view.remedies},
                   {"reasons", OrderedJson::array()}};
  for (const auto& [name, text] : view.reasons)
    json["reasons"].push_back({{"reason", name}, {"text", text}});
  return json;
}

OrderedJson team_json(const TeamView& team) {
  const auto& guaranteed = team.guaranteed_gpus;
  return {{"name", team.name},
          {"parent", team.parent},
          {"depth", team.depth},
          {"listed", team.listed},
          {"weight", team.weight},
          {"guarantee", team.guarantee},
          {"limit", team.limit},
          {"guaranteedGpus", guaranteed ? OrderedJson(in_gpus(*guaranteed)) : nullptr},
          {"bookedGpus", in_gpus(team.booked)},
          {"borrowedGpus", in_gpus(team.borrowed)},
          {"belowGuarantee", team.below_guarantee},
          {"state", team.over    ? "over"
                    : team.under ? "under"
                                 : ""},
          {"waiting", team.waiting}};
}

OrderedJson short_gang_json(const ShortGang& gang) {
  return {{"namespace", gang.ns},
          {"name", gang.name},
          {"present", gang.present},
          {"minimum", gang.minimum},
          {"waiting", gang.waiting}};
}

OrderedJson states_json(const Overview& overview) {
  OrderedJson json;
  for (const auto& [condition, name] : kConditionNames) {
    const ConditionTally& tally = overview.tallies[condition];
    json[std::string(name)] = {{"count", tally.count}, {"first", tally.first}};
  }
  json["waiting"]["count"] = overview.totals.waiting;
  return json;
}

// One item at a time: a tree of 5,000 nodes would take many times the memory of its text.
template <typename Item>
void append_list(std::string& object, std::string_view key, const std::vector<Item>& items,
                 OrderedJson (*to_json)(const Item&)) {
  object.pop_back();
  object.append(",").append(dump_json(key)).append(":[");
  for (const Item& item : items)
    object.append(&item == items.data() ? "" : ",").append(dump_json(to_json(item)));
  object.append("]}");
}

}  // namespace

std::string write_overview(const Overview& overview) {
  constexpr std::array kFeeds{"off", "up", "down"};
  const Overview::Totals& totals = overview.totals;
  std::string json =
      dump_json({{"summary",
                  {{"nodes", totals.nodes},
                   {"gpus", totals.gpus},
                   {"offeredGpus", totals.offered_gpus},
                   {"bookedShare", in_gpus(totals.booked_share)},
                   {"pods", totals.pods},
                   {"waiting", totals.waiting},
                   {"liveUse", kFeeds.at(static_cast<int>(overview.feed))}}},
                 {"matches",
                  {{"nodes", overview.matching_nodes},
                   {"waiting", overview.matching_waiting},
                   {"shortGangs", overview.matching_gangs}}},
                 {"searchedState", overview.searched ? condition_name(*overview.searched) : ""},
                 {"offset", overview.node_offset},
                 {"states", states_json(overview)},
                 {"otherOwners", overview.other_owners}});
  append_list(json, "nodes", overview.nodes, node_json);
  append_list(json, "waiting", overview.waiting, waiting_json);
  append_list(json, "teams", overview.teams, team_json);
  append_list(json, "shortGangs", overview.short_gangs, short_gang_json);
  return json;
}

}  // namespace cellshare
