#pragma once

#include <memory>
#include <string_view>

#include "base/json.hpp"
#include "hardware_kit/checks/child.hpp"

namespace cellshare::kit {

using Rows = std::vector<std::vector<std::string>>;

class Document {
 public:
  explicit Document(std::string_view text) : root_(parser_.parse(text)) {}
  JsonView operator[](std::string_view key) const { return root_[key]; }

 private:
  JsonParser parser_;
  JsonView root_;
};

// The programs that the checks ask: the kit's and the driver's. A failure throws InputError.
class Machine {
 public:
  explicit Machine(const std::filesystem::path& kit);
  ~Machine();
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  // For every program that starts from now on.
  void set_deadline(Clock::time_point deadline) { deadline_ = deadline; }

  std::string file(std::string_view name) const { return kit_ / "bin" / name; }
  // Removed at the end.
  const std::filesystem::path& scratch() const { return scratch_; }

  Child start(Command command) const;
  Document ask_agent(const std::vector<std::string>& arguments) const;
  // As in `nvidia-smi --query-gpu=uuid,name`, without units.
  Rows ask_smi(std::string_view query, std::string_view fields) const;

  // The GPU that CUDA takes first, on which all work runs.
  const std::string& describe_cuda_gpu();
  std::string cuda_uuid();

 private:
  std::filesystem::path kit_, scratch_;
  Clock::time_point deadline_;
  std::string cuda_gpu_;
};

}  // namespace cellshare::kit
