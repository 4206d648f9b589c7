#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "config/config.hpp"

namespace cellshare {

// A config file that may be edited or replaced while it is in use. It is read again by path on
// each poll, which follows any swap of symlinks.
class ConfigFile {
 public:
  enum class Change { kNone, kLoaded, kRejected };

  // A place for the last good content that outlasts this process.
  struct Backup {
    std::string name;
    std::function<std::string()> fetch;  // empty if there is none; throws InputError
    std::function<void(const std::string&)> keep;
  };

  // Logs what it finds. Throws InputError if neither the file nor the backup is good.
  explicit ConfigFile(std::filesystem::path path, std::optional<Backup> backup = std::nullopt);

  bool started_from_backup() const { return started_from_backup_; }

  // The last good content.
  const std::shared_ptr<const Config>& config() const { return config_; }

  // Acts on content once two polls in a row have seen it, so as not to load half a save.
  Change poll();

 private:
  struct Content {
    std::string text;
    std::string error;
    bool operator==(const Content&) const = default;
  };

  Content read() const;
  bool load(const std::string& text, const std::string& name);
  bool load_seen();
  bool load_backup();

  std::filesystem::path path_;
  std::optional<Backup> backup_;
  bool started_from_backup_ = false;
  Content seen_;
  bool judged_ = true;
  std::shared_ptr<const Config> config_;
};

}  // namespace cellshare
