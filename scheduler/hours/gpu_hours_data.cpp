#include <fmt/format.h>

#include <cmath>

#include "base/csv.hpp"
#include "base/json_writer.hpp"
#include "scheduler/hours/gpu_hours.hpp"
#include "scheduler/hours/missing.hpp"

// The report for programs and spreadsheets. What is not known is null, or an empty cell.
namespace cellshare {
namespace {

OrderedJson figure_if(bool known, double value) {
  // Adding zero turns -0 into 0.
  return known ? OrderedJson(std::round(value * 1e6) / 1e6 + 0.0) : OrderedJson();
}

OrderedJson hours_if(bool known, double seconds) {
  return figure_if(known, seconds / 3600);
}

OrderedJson seconds_json(const GpuSeconds& seconds) {
  return {{"bookedHours", hours_if(true, seconds.booked)},
          {"measuredHours", hours_if(true, seconds.measured)},
          {"unmeasuredHours", hours_if(true, seconds.unmeasured())},
          {"usedHours", hours_if(seconds.measured > 0, seconds.used)}};
}

OrderedJson suggestion_json(const Suggestion& each, double freed_seconds) {
  const auto whole_if = [](bool known, std::int64_t value) {
    return known ? OrderedJson(value) : OrderedJson();
  };
  const GpuAsk ask = each.ask.value_or(GpuAsk{});
  const GpuAsk suggested = each.suggested.value_or(GpuAsk{});
  return {{"gpuCount", whole_if(each.ask.has_value(), ask.count)},
          {"request", figure_if(each.ask.has_value(), ask.share / 1000.0)},
          {"memoryBytes", whole_if(each.ask.has_value(), ask.bytes)},
          {"peakUtilization",
           figure_if(each.peak.utilization.has_value(), each.peak.utilization.value_or(0))},
          {"peakMemoryBytes",
           whole_if(each.peak.bytes.has_value(), std::llround(each.peak.bytes.value_or(0)))},
          {"suggestedRequest", figure_if(each.suggested.has_value(), suggested.share / 1000.0)},
          {"suggestedMemoryBytes", whole_if(each.suggested.has_value(), suggested.bytes)},
          {"freedHours", hours_if(each.knows_freed(), freed_seconds)},
          {"whyNoSuggestion", each.why_none.empty() ? OrderedJson() : OrderedJson(each.why_none)}};
}

OrderedJson row_json(const GpuHours& hours, const HoursRow& row) {
  OrderedJson json;
  for (std::size_t column = 0; column < hours.columns.size(); ++column) {
    const std::string& name = row.names[column];
    json[hours.columns[column]] = name.empty() ? OrderedJson() : OrderedJson(name);
  }
  json.update(seconds_json(row.seconds));
  return json;
}

// A CSV file has one table, so by pod it also takes the other two.
OrderedJson csv_fields(const GpuHours& hours, const HoursRow& row) {
  OrderedJson fields = row_json(hours, row);
  if (hours.options.by != "pod") return fields;
  fields["idleHours"] = hours_if(row.idle_seconds.has_value(), row.idle_seconds.value_or(0));
  fields.update(suggestion_json(row.workload ? hours.workloads.at(*row.workload) : Suggestion{},
                                row.freed_seconds));
  return fields;
}

std::string csv_value(const OrderedJson& value) {
  if (value.is_null()) return "";
  return value.is_string() ? csv_text_cell(value.get<std::string>()) : value.dump();
}

}  // namespace

std::string write_gpu_hours(const GpuHours& hours) {
  OrderedJson json{{"from", format_unix_time(hours.period.start)},
                   {"to", format_unix_time(hours.period.end)},
                   {"by", hours.options.by},
                   {"total", seconds_json(hours.total)},
                   {"rows", OrderedJson::array()},
                   {"idle", OrderedJson::array()},
                   {"workloads", OrderedJson::array()},
                   {"missing", hours.missing}};
  for (const HoursRow& row : hours.rows) json["rows"].push_back(row_json(hours, row));
  for (const IdleHolder& each : hours.idle) {
    json["idle"].push_back({{"namespace", each.pod.ns},
                            {"pod", each.pod.name},
                            {"workload", each.pod.workload},
                            {"node", each.pod.node},
                            {"model", each.pod.model},
                            {"gpus", each.gpus},
                            {"idleHours", hours_if(true, each.seconds)}});
  }
  for (const auto& [key, each] : hours.workloads) {
    const auto& [ns, workload, model] = key;
    OrderedJson entry{
        {"namespace", ns}, {"workload", workload}, {"model", model}, {"pods", each.pods}};
    entry.update(seconds_json(each.seconds));
    entry.update(suggestion_json(each, each.freed_seconds));
    json["workloads"].push_back(std::move(entry));
  }
  return dump_json(json);
}

std::string write_gpu_hours_csv(const GpuHours& hours) {
  std::vector<std::string> cells;
  const OrderedJson heading = csv_fields(hours, {.names = hours.columns});
  for (const auto& field : heading.items()) cells.push_back(field.key());
  std::string text = fmt::format("{}\n", fmt::join(cells, ","));
  for (const HoursRow& row : hours.rows) {
    cells.clear();
    for (const OrderedJson& value : csv_fields(hours, row)) cells.push_back(csv_value(value));
    text += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return text;
}

}  // namespace cellshare
