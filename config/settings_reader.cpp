#include "config/settings_reader.hpp"

#include "annotations/inventory.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"
#include "config/teams_reader.hpp"

namespace cellshare {
namespace {

constexpr auto kStrict = Fields::Unknown::kError;

std::optional<std::chrono::milliseconds> read_time(const Fields& fields, std::string_view key,
                                                   std::chrono::milliseconds least,
                                                   std::chrono::milliseconds most,
                                                   const char* fix) {
  const auto typed = fields.text(key);
  if (!typed) return std::nullopt;
  const auto value = *typed == "0" ? std::chrono::milliseconds(0) : parse_duration(*typed);
  if (value && *value >= least && *value <= most) return value;
  fields.wrong(key, fix);
  return std::nullopt;
}

void read_period(const Fields& fields, std::string_view key, std::chrono::milliseconds& period) {
  period = read_time(fields, key, std::chrono::seconds(1), std::chrono::hours(1),
                     "write a time from 1s to 1h, such as 30s or 2m")
               .value_or(period);
}

UsageSource read_custom_source(const YamlEntry& section, Findings& findings) {
  const Fields fields(section, {"utilization", "memory", "uuidLabel", "nodeLabel", "indexLabel"},
                      kStrict, findings);
  const auto label = [&](std::string_view key, const char* usual) {
    return std::vector{fields.text(key).value_or(usual)};
  };
  UsageSource source{"custom",
                     fields.text("utilization").value_or(""),
                     fields.text("memory").value_or(""),
                     label("uuidLabel", "uuid"),
                     label("nodeLabel", "node"),
                     label("indexLabel", "gpu")};
  if (source.utilization.empty()) {
    findings.error(section.line, "custom has no utilization query",
                   "give PromQL that yields 0 to 100 for each GPU");
  }
  return source;
}

UsageSettings read_usage(const YamlEntry& section, Findings& findings) {
  const Fields fields(section,
                      {"window", "staleAfter", "hotMarginPercent", "foreignMemoryMargin", "custom"},
                      kStrict, findings);
  UsageSettings usage;
  read_period(fields, "window", usage.window);
  read_period(fields, "staleAfter", usage.stale_after);
  if (const auto percent = fields.number("hotMarginPercent", 0, 100)) {
    usage.hot_margin = *percent * 10;
  }
  if (const auto typed = fields.text("foreignMemoryMargin")) {
    if (const auto bytes = parse_quantity(*typed); bytes && bytes->value <= kMostGpuBytes) {
      usage.foreign_memory_margin = bytes->value;
      fields.doubt_if_tiny("foreignMemoryMargin", bytes->value);
    } else {
      fields.wrong("foreignMemoryMargin", "write a quantity such as 1Gi, up to 16Ti");
    }
  }
  if (const YamlEntry* custom = fields.find("custom")) {
    usage.custom = read_custom_source(*custom, findings);
  }
  return usage;
}

}  // namespace

Settings read_settings(const YamlEntry* section, Findings& findings) {
  Settings settings;
  if (section == nullptr) return settings;
  const Fields fields(*section, kSchedulerKeys, kStrict, findings);
  if (const auto policy =
          fields.choice("policy", {kPolicyNames[0], kPolicyNames[1], kPolicyNames[2]})) {
    settings.rules.policy = static_cast<Policy>(*policy);
  }
  read_period(fields, "gangTimeout", settings.rules.gang_timeout);
  if (settings.rules.gang_timeout > std::chrono::seconds(30)) {
    fields.wrong("gangTimeout", "write at most 30s, since kube-scheduler waits 40s for a bind");
  }
  if (const YamlEntry* entry = fields.find("queue")) {
    const Fields queue(*entry, {"reserveAfter", "gateAfter"}, kStrict, findings);
    read_period(queue, "reserveAfter", settings.rules.reserve_after);
    settings.rules.gate_after =
        queue.number("gateAfter", 0, 1'000'000).value_or(settings.rules.gate_after);
  }
  if (const YamlEntry* entry = fields.find("quotas"))
    settings.rules.quotas = read_quotas(*entry, findings);
  if (const YamlEntry* entry = fields.find("teams"))
    settings.rules.teams = read_teams(*entry, findings);
  compare_with_quotas(settings.rules.teams, settings.rules.quotas, findings);
  settings.rules.min_runtime = read_time(fields, "minRuntime", {}, std::chrono::days(30),
                                         "write a time from 0s to 30d, such as 5m")
                                   .value_or(settings.rules.min_runtime);
  settings.rules.evict_idle_after =
      read_time(fields, "evictIdleAfter", std::chrono::seconds(10), std::chrono::days(30),
                "write a time from 10s to 30d, such as 4h, or leave it out");
  if (const YamlEntry* entry = fields.find("topology")) {
    const Fields topology(*entry, {"annotation", "numbers"}, kStrict, findings);
    settings.topology_annotation =
        topology.text("annotation").value_or(settings.topology_annotation);
    if (settings.topology_annotation.empty()) {
      topology.wrong("annotation", "write an annotation's key, such as sharedgpu/topology");
    }
    if (topology.choice("numbers", {"scores", "enum"}) == 1) {
      settings.matrix_numbers = MatrixNumbers::kEnum;
    }
  }
  if (const YamlEntry* entry = fields.find("usage")) settings.usage = read_usage(*entry, findings);
  settings.excluded_gpus = fields.names("excludeGpus").value_or(settings.excluded_gpus);
  settings.rules.evict_from_failed_gpus = fields.flag("evictFromFailedGpus").value_or(false);
  return settings;
}

}  // namespace cellshare
