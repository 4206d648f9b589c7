#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/quantity.hpp"
#include "scheduler/hours/gpu_hours.hpp"
#include "scheduler/hours/missing.hpp"

namespace cellshare {
namespace {

using TableRow = std::vector<std::string>;

constexpr std::size_t kMostListed = 20;

// The first row is the heading, and the first `names` columns are set to the left.
void draw_table(const std::vector<TableRow>& rows, std::size_t names, Screen& screen) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const TableRow& row : rows) {
    std::ranges::transform(row, widths, widths.begin(), [](const auto& cell, std::size_t width) {
      return std::max(width, cell.size());
    });
  }
  for (const TableRow& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line += column < names ? fmt::format("{:<{}}  ", row[column], widths[column])
                             : fmt::format("{:>{}}  ", row[column], widths[column]);
    }
    screen.line(line, &row == &rows.front() ? Screen::Ink::kFaint : Screen::Ink::kPlain);
  }
}

void draw_list(std::string_view title, std::vector<TableRow> rows, std::size_t names,
               Screen& screen) {
  const std::size_t count = rows.size() - 1;
  if (count == 0) return;
  screen.line();
  screen.line(title, Screen::Ink::kBold);
  rows.resize(std::min(count, kMostListed) + 1);
  draw_table(rows, names, screen);
  if (count > kMostListed)
    screen.line(fmt::format("and {} more, which -o json lists", count - kMostListed));
}

std::string hours_text(double seconds) {
  return fmt::format("{:.2f}", std::abs(seconds) < 18 ? 0 : seconds / 3600);
}

TableRow with_figures(TableRow row, const GpuSeconds& seconds) {
  const bool known = seconds.measured > 0;
  row.insert(row.end(),
             {hours_text(seconds.booked), hours_text(seconds.unmeasured()),
              known ? hours_text(seconds.used) : "?",
              known ? fmt::format("{:.0f}%", 100 * seconds.used / seconds.measured) : "?"});
  return row;
}

void draw_totals(const GpuHours& hours, Screen& screen) {
  TableRow heading = hours.columns;
  heading.insert(heading.end(), {"booked", "unmeasured", "used", "used of measured"});
  std::vector<TableRow> rows{heading};
  for (const HoursRow& row : hours.rows) {
    TableRow names = row.names;
    std::ranges::replace(names, std::string(), std::string("?"));
    rows.push_back(with_figures(std::move(names), row.seconds));
  }
  TableRow total(hours.columns.size());
  total.front() = "Total";
  rows.push_back(with_figures(std::move(total), hours.total));
  draw_table(rows, hours.columns.size(), screen);
}

void draw_idle(const GpuHours& hours, Screen& screen) {
  std::vector<TableRow> rows{{"pod", "node", "GPUs", "idle for"}};
  for (const IdleHolder& each : hours.idle) {
    rows.push_back({each.pod.ns + '/' + each.pod.name, each.pod.node,
                    format_milli(std::llround(each.gpus * 1000)), format_time_span(each.seconds)});
  }
  draw_list("Pods that hold GPUs idle", std::move(rows), 2, screen);
}

std::string ask_text(const GpuAsk& ask) {
  return fmt::format("{}{}, {}", ask.count > 1 ? fmt::format("{} x ", ask.count) : "",
                     format_milli(ask.share), format_bytes(ask.bytes));
}

std::string peak_text(const PeakUse& peak) {
  return fmt::format("{}, {}",
                     peak.utilization ? format_milli(std::llround(*peak.utilization * 1000)) : "?",
                     peak.bytes ? format_bytes(std::llround(*peak.bytes)) : "?");
}

void draw_suggestions(const GpuHours& hours, Screen& screen) {
  std::multimap<double, TableRow, std::greater<>> by_gain;
  for (const auto& [key, each] : hours.workloads) {
    const auto& [ns, workload, model] = key;
    by_gain.emplace(each.freed_seconds,
                    TableRow{fmt::format("{}/{}", ns, workload), model,
                             each.ask ? ask_text(*each.ask) : "", peak_text(each.peak),
                             each.suggested ? ask_text(*each.suggested) : "none: " + each.why_none,
                             each.knows_freed() ? hours_text(each.freed_seconds) : ""});
  }
  std::vector<TableRow> rows{{"workload", "model", "asks", "peak", "suggested", "hours freed"}};
  for (auto& [gain, row] : by_gain) rows.push_back(std::move(row));
  draw_list("Requests, as gpu_request and gpu_mem on each GPU", std::move(rows), 5, screen);
}

}  // namespace

void draw_gpu_hours(const GpuHours& hours, Screen& screen) {
  screen.line(fmt::format("GPU hours from {} to {}", format_unix_time(hours.period.start),
                          format_unix_time(hours.period.end)),
              Screen::Ink::kBold);
  if (hours.rows.empty()) {
    screen.line("No GPU was booked.");
  } else {
    draw_totals(hours, screen);
  }
  draw_idle(hours, screen);
  draw_suggestions(hours, screen);
  if (hours.missing.empty()) return;
  screen.line();
  screen.line("Missing data", Screen::Ink::kBold);
  for (const std::string& note : hours.missing) screen.line(note, Screen::Ink::kYellow);
}

}  // namespace cellshare
