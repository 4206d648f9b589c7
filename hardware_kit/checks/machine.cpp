#include "hardware_kit/checks/machine.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cellshare::kit {

Machine::Machine(const std::filesystem::path& kit) : kit_(std::filesystem::canonical(kit)) {
  std::string folder = std::filesystem::temp_directory_path() / "cellshare-kit-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) reject("cannot make {}", folder);
  scratch_ = std::filesystem::absolute(folder);
}

Machine::~Machine() {
  std::error_code ignored;
  std::filesystem::remove_all(scratch_, ignored);
}

Child Machine::start(Command command) const {
  command.environment["TMPDIR"] = scratch_;  // for what a killed program leaves
  return {command, scratch_, deadline_};
}

Document Machine::ask_agent(const std::vector<std::string>& arguments) const {
  // The loader's option replaces the variable, by which some machines find their driver.
  std::string libraries = kit_ / "lib";
  if (const char* more = std::getenv("LD_LIBRARY_PATH")) libraries += fmt::format(":{}", more);
  Command agent{{kit_ / "lib/loader", "--library-path", libraries, file("cellshare-agent")}};
  agent.words.insert(agent.words.end(), arguments.begin(), arguments.end());
  return Document(start(agent).output_once_done());
}

Rows Machine::ask_smi(std::string_view query, std::string_view fields) const {
  const std::string text = start({{"nvidia-smi", fmt::format("--query-{}={}", query, fields),
                                   "--format=csv,noheader,nounits"}})
                               .output_once_done();
  Rows rows;
  for (const auto line : tokens(text, "\n")) {
    const auto cells = tokens(line, ",");
    // It prints its warnings among the rows.
    if (cells.size() == tokens(fields, ",").size()) rows.emplace_back(cells.begin(), cells.end());
  }
  return rows;
}

const std::string& Machine::describe_cuda_gpu() {
  if (cuda_gpu_.empty()) {
    const Child worker = start({{file("limiter-bench"), "--worker", "describe"}});
    cuda_gpu_ = trim(replaced(worker.output_once_done(), "ready\n", ""));
  }
  return cuda_gpu_;
}

std::string Machine::cuda_uuid() {
  return std::string(tokens(describe_cuda_gpu()).at(0));
}

}  // namespace cellshare::kit
