#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <vector>

#include "base/error.hpp"

namespace cellshare {

// Valid YAML that would cost too much to read.
struct YamlTooLarge : InputError {
  YamlTooLarge(int at, const std::string& why, const std::string& remedy)
      : InputError(fmt::format("line {}: {}; {}", at, why, remedy)),
        line(at),
        cause(why),
        fix(remedy) {}

  int line;
  std::string cause;
  std::string fix;
};

// In place of YAML::LoadAll, which has no limits and never returns from a comma outside brackets.
// Throws YAML::Exception and YamlTooLarge.
std::vector<YAML::Node> yaml_documents(const std::string& text);

}  // namespace cellshare
