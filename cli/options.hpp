#pragma once

#include <unistd.h>

#include <array>
#include <chrono>
#include <string>
#include <vector>

#include "base/quantity.hpp"
#include "cli/commands.hpp"
#include "scheduler/usage/prometheus.hpp"

// Flags that several commands share.
namespace cellshare {

inline void add_duration_option(CLI::App& command, const std::string& name,
                                std::chrono::milliseconds& value, const std::string& help) {
  const auto store = [&value, name](const std::string& text) {
    const auto parsed = parse_duration(text);
    if (!parsed || parsed->count() == 0)
      throw CLI::ValidationError(name, "write a time such as 5s");
    value = *parsed;
  };
  command.add_option_function<std::string>(name, store, help)->type_name("TIME");
}

inline void add_output_option(CLI::App& command, std::string& format,
                              const std::vector<std::string>& formats = {"table", "json"}) {
  command.add_option("-o,--output", format, "The format of the result")
      ->transform(CLI::IsMember(formats, CLI::ignore_case))
      ->capture_default_str();
}

inline std::string host_name() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

inline void add_prometheus_options(CLI::App& command, PrometheusAccess& access) {
  auto* url = command.add_option("--prometheus", access.url,
                                 "Prometheus' URL, with any path prefix, for live GPU use");
  const auto add = [&](const char* name, std::string& value, const char* help) {
    return command.add_option(name, value, help)->needs(url);
  };
  auto* token = add("--prometheus-token-file", access.token_file, "File with a bearer token");
  auto* user = add("--prometheus-user", access.user, "User for basic authentication");
  auto* password =
      add("--prometheus-password-file", access.password_file, "File with the password");
  add("--prometheus-ca-file", access.ca_file, "Authorities to trust in place of the system's");
  user->needs(password)->excludes(token);
  password->needs(user);
}

}  // namespace cellshare
