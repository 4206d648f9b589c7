#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "cli/options.hpp"
#include "topology/best_set.hpp"
#include "topology/matrix_reader.hpp"

namespace cellshare {
namespace {

constexpr std::size_t kMatrixLimitMib = 8;  // amd-smi's six tables of 256 GPUs fit

struct TopologyOptions {
  std::string file;
  std::string numbers = "scores";
  std::string output = "table";
  int gpus = 0;
  std::optional<std::vector<int>> free;
};

MatrixReading read_matrix_file(const TopologyOptions& options) {
  const std::string text = read_file(options.file, kMatrixLimitMib);
  try {
    return read_matrix(text,
                       options.numbers == "enum" ? MatrixNumbers::kEnum : MatrixNumbers::kScores);
  } catch (const InputError& error) {
    reject("{}: {}", name_in_messages(options.file), error.what());
  }
}

void print_matrix_table(const MatrixReading& reading) {
  const int size = reading.links.size();
  const bool numa = !reading.numa_nodes.empty();
  fmt::print("{:6}", "");
  for (int gpu = 0; gpu < size; ++gpu) fmt::print("{:>7}", fmt::format("GPU{}", gpu));
  fmt::print("{}\n", numa ? "   NUMA" : "");
  for (int gpu = 0; gpu < size; ++gpu) {
    fmt::print("GPU{:<3}", gpu);
    for (int peer = 0; peer < size; ++peer) {
      fmt::print("{:>7}", peer == gpu ? "X" : std::to_string(reading.links.at(gpu, peer)));
    }
    fmt::print("{}\n", numa ? fmt::format("{:>7}", reading.numa_nodes[gpu]) : "");
  }
}

void show_topology(const TopologyOptions& options) {
  const MatrixReading reading = read_matrix_file(options);
  if (options.output == "json") return fmt::print("{}\n", write_matrix(reading));
  print_matrix_table(reading);
}

// A bad list is wrong usage; an index that the file lacks is found later, as bad input.
std::vector<int> parse_gpu_list(const std::string& typed) {
  std::vector<int> gpus;
  for (const auto piece : tokens(typed, ", ")) {
    const auto gpu = parse_integer(piece);
    if (!gpu || *gpu < 0 || *gpu >= kMostGpusPerNode) {
      throw CLI::ValidationError("--free",
                                 quote(piece) + " is no GPU index; write a list such as 0,1,3");
    }
    gpus.push_back(static_cast<int>(*gpu));
  }
  std::ranges::sort(gpus);
  gpus.erase(std::unique(gpus.begin(), gpus.end()), gpus.end());
  return gpus;
}

void pick_gpus(const TopologyOptions& options) {
  const LinkMatrix links = read_matrix_file(options).links;
  std::vector<int> all(links.size());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<int> free = options.free.value_or(all);
  std::vector<SetCandidate> candidates;
  for (const int gpu : free) {
    if (gpu >= links.size()) {
      reject("--free names GPU {}, but {} has {}, numbered from 0", gpu,
             name_in_messages(options.file), counted(links.size(), "GPU"));
    }
    candidates.push_back({.gpu = gpu});
  }
  const auto set = best_set(links, candidates, free, options.gpus);
  if (!set) {
    reject("cannot pick {} from {}; lower --gpus", counted(options.gpus, "GPU"),
           counted(std::ssize(free), "free GPU"));
  }
  if (options.output == "json") {
    return fmt::print(
        "{}\n",
        dump_json({{"gpus", set->gpus}, {"score", set->score}, {"weakestLink", set->weakest}}));
  }
  fmt::print("GPUs          {}\nScore         {}\n", fmt::join(set->gpus, ","), set->score);
  if (options.gpus > 1) fmt::print("Weakest link  {}\n", set->weakest);
}

}  // namespace

void add_topology_command(CLI::App& app) {
  CLI::App& topology = *app.add_subcommand("topology", "Read a node's GPU link matrix");
  topology.require_subcommand(1);
  const auto options = std::make_shared<TopologyOptions>();
  const auto add = [&](const char* name, const char* description, auto* action) -> CLI::App& {
    CLI::App& command = *topology.add_subcommand(name, description);
    command
        .add_option("file", options->file,
                    "A JSON matrix or the output of `nvidia-smi topo -m`, `rocm-smi --showtopo` "
                    "or `amd-smi topology`; - for standard input")
        ->required();
    command.add_option("--numbers", options->numbers, "What the numbers of a JSON matrix mean")
        ->transform(CLI::IsMember({"scores", "enum"}, CLI::ignore_case))
        ->capture_default_str();
    add_output_option(command, options->output);
    return *command.callback([options, action] { action(*options); });
  };
  add("show", "Print the score of each pair of GPUs", show_topology);
  CLI::App& pick = add("pick", "Print the best-linked set of GPUs", pick_gpus);
  pick.add_option("--gpus", options->gpus, "How many GPUs to pick")
      ->required()
      ->check(CLI::Range(1, kMostGpusPerNode));
  pick.add_option_function<std::string>(
      "--free", [options](const std::string& typed) { options->free = parse_gpu_list(typed); },
      "The GPUs to pick from, such as 0,1,3 (default: all)");
}

}  // namespace cellshare
