// What the agent finds, against what nvidia-smi says.
#include <fmt/format.h>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"
#include "hardware_kit/checks/checks.hpp"
#include "topology/matrix_reader.hpp"

namespace cellshare::kit {
namespace {

Document discover(const Machine& machine) {
  return machine.ask_agent({"discover", "-o", "json"});
}

std::string listing(const std::vector<std::string>& values) {
  return fmt::format("{}", fmt::join(values, ", "));
}

// Both list GPUs in the order of their PCI addresses.
void compare(const Step& step, std::string_view check, const std::vector<std::string>& ours,
             const std::vector<std::string>& theirs) {
  step.report.add(pass_if(ours == theirs), check,
                  fmt::format("agent:      {}\nnvidia-smi: {}", listing(ours), listing(theirs)));
}

void compare_texts(const Step& step, const std::vector<JsonView>& gpus) {
  const Rows rows = step.machine.ask_smi("gpu", "uuid,name");
  for (std::size_t column = 0; const char* key : {"uuid", "model"}) {
    std::vector<std::string> ours;
    std::vector<std::string> theirs;
    ours.reserve(gpus.size());
    for (const JsonView gpu : gpus) ours.push_back(gpu[key].string());
    for (const auto& row : rows) theirs.push_back(row[column]);
    compare(step, fmt::format("inventory-{}s", key), ours, theirs);
    ++column;
  }
}

void check_health(const Step& step, const std::vector<JsonView>& gpus) {
  std::string faults;
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    if (gpus[index]["healthy"].boolean() != true)
      faults += fmt::format("GPU {}: {}\n", index, gpus[index]["fault"].text());
  }
  step.report.add(pass_if(faults.empty()), "inventory-health",
                  faults.empty() ? "the agent finds no fault" : faults);
}

Rows sizes_by_smi(const Machine& machine) {
  try {
    return machine.ask_smi("gpu", "memory.total,memory.reserved");
  } catch (const InputError&) {  // a driver before 510 knows of no reserve
    Rows rows = machine.ask_smi("gpu", "memory.total");
    for (auto& row : rows) row.emplace_back("0");
    return rows;
  }
}

void compare_sizes(const Step& step, const std::vector<JsonView>& gpus) {
  const Rows rows = sizes_by_smi(step.machine);
  bool same = rows.size() == gpus.size();
  std::string figures =
      same ? "" : fmt::format("agent: {} GPUs; nvidia-smi: {}\n", gpus.size(), rows.size());
  for (std::size_t index = 0; index < std::min(rows.size(), gpus.size()); ++index) {
    const std::int64_t ours = gpus[index]["memoryBytes"].integer().value_or(0) / kMiB;
    const auto& row = rows[index];
    // "[N/A]" is a GPU without memory of its own. Each figure is rounded to a MiB.
    const auto theirs = parse_integer(row[0]).value_or(0) - parse_integer(row[1]).value_or(0);
    same = same && std::abs(ours - theirs) <= 2;
    figures += fmt::format("GPU {}: agent {} MiB; nvidia-smi {} less {} reserved\n", index, ours,
                           row[0], row[1]);
  }
  step.report.add(pass_if(same), "inventory-memory", figures);
}

}  // namespace

void name_cards(const Step& step) {
  std::string cards;
  for (const auto& row : step.machine.ask_smi("gpu", "index,name,driver_version")) {
    cards += fmt::format("GPU {}: {}, driver {}\n", row[0], row[1], row[2]);
  }
  if (cards.empty()) reject("nvidia-smi lists no GPU");
  step.report.add(Verdict::kPass, step.name, cards);
}

void name_cuda_gpu(const Step& step) {
  step.report.add(Verdict::kPass, step.name, "work runs on " + step.machine.describe_cuda_gpu());
}

void check_inventory(const Step& step) {
  const Document found = discover(step.machine);
  const auto gpus = found["gpus"].items();
  check_health(step, gpus);
  compare_texts(step, gpus);
  compare_sizes(step, gpus);
}

void check_links(const Step& step) {
  const Document found = discover(step.machine);
  std::vector<std::string> ours;
  for (const JsonView row : found["matrix"].items()) ours.push_back(row.dump());

  const Child smi = step.machine.start({{"nvidia-smi", "topo", "-m"}});
  // Some sandboxes hide the PCI tree, and one GPU has no links to get wrong.
  if (smi.wait() != 0 && ours.size() == 1) {
    step.report.add(
        Verdict::kSkipped, step.name,
        "there is one GPU, and `nvidia-smi topo -m` fails\n" + smi.output() + smi.errors());
    return;
  }
  const LinkMatrix links = read_matrix(smi.output_once_done()).links;
  std::vector<std::string> theirs;
  for (int a = 0; a < links.size(); ++a) {
    std::vector<int> row(links.size());
    for (int b = 0; b < links.size(); ++b) row[b] = links.at(a, b);
    theirs.push_back(fmt::format("[{}]", fmt::join(row, ",")));
  }
  compare(step, step.name, ours, theirs);
}

}  // namespace cellshare::kit
