#include "config/config_file.hpp"

#include <spdlog/spdlog.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "config/drawing.hpp"

namespace cellshare {

ConfigFile::ConfigFile(std::filesystem::path path, std::optional<Backup> backup)
    : path_(std::move(path)), backup_(std::move(backup)), seen_(read()) {
  if (!seen_.error.empty() && !backup_) throw InputError(seen_.error);
  if (load_seen()) return;
  started_from_backup_ = backup_ && load_backup();
  if (!started_from_backup_) reject("{} has mistakes, which are listed above", path_.string());
  spdlog::error("{} is rejected; starting from the last good file", path_.string());
}

ConfigFile::Content ConfigFile::read() const {
  try {
    return {.text = read_file(path_, kConfigLimitMib)};
  } catch (const InputError& error) {
    return {.error = error.what()};
  }
}

bool ConfigFile::load(const std::string& text, const std::string& name) {
  ConfigReading reading = read_config(text);
  for (const Diagnostic& each : reading.diagnostics)
    spdlog::log(each.is_error ? spdlog::level::err : spdlog::level::warn, "{}", each.format(name));
  if (!reading.ok()) return false;
  config_ = std::make_shared<const Config>(std::move(reading.config));
  spdlog::info("loaded {}: {}", name, summarize(config_->cells));
  return true;
}

bool ConfigFile::load_seen() {
  if (!seen_.error.empty()) {
    spdlog::error("{}", seen_.error);
    return false;
  }
  if (!load(seen_.text, path_.string())) return false;
  if (backup_) backup_->keep(seen_.text);
  return true;
}

bool ConfigFile::load_backup() {
  const std::string text = backup_->fetch();
  if (text.empty()) spdlog::error("{} has no earlier file to start from", backup_->name);
  return !text.empty() && load(text, backup_->name);
}

ConfigFile::Change ConfigFile::poll() {
  if (Content content = read(); content != seen_) {
    seen_ = std::move(content);
    judged_ = false;
    return Change::kNone;
  }
  if (std::exchange(judged_, true)) return Change::kNone;
  if (load_seen()) return Change::kLoaded;
  spdlog::error("the change to {} is rejected; keeping the last good file", path_.string());
  return Change::kRejected;
}

}  // namespace cellshare
