#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/error.hpp"
#include "base/json.hpp"
#include "platform/kube/api.hpp"

namespace cellshare {

// JSON that owns its text, so that it can be kept.
class Document {
 public:
  Document() = default;
  // Throws InputError.
  explicit Document(std::string_view json)
      : parser_(std::make_shared<JsonParser>()), root_(parser_->parse(json)) {}

  JsonView root() const { return root_; }
  JsonView operator[](std::string_view key) const { return root_[key]; }
  explicit operator bool() const { return static_cast<bool>(root_); }

 private:
  std::shared_ptr<JsonParser> parser_;
  JsonView root_;
};

// The user may not do this, although the cluster may be well.
class Forbidden : public InputError {
 public:
  using InputError::InputError;
};

// The user's cluster, for commands that ask once. Each failure is an InputError with the fix.
class Remote {
 public:
  explicit Remote(const kube::Access& access);

  const std::string& server() const { return server_; }
  // The context's.
  const std::string& ns() const { return ns_; }

  http::Reply send(const http::Call& call);
  // Empty if it does not exist.
  Document get(const std::string& path);
  Document post(const std::string& path, const std::string& json);
  void list(const std::string& path, const std::string& query,
            const std::function<void(JsonView)>& each);

 private:
  [[noreturn]] void refused(int status, const std::string& message) const;
  [[noreturn]] void unreachable(const http::TransportError& error) const;

  kube::Api api_;
  std::string server_;
  std::string ns_;
};

// "PREFIX/namespaces/SPACE/KIND[/NAME]", or "PREFIX/KIND" for all namespaces.
std::string api_path(std::string_view prefix, std::string_view ns, std::string_view kind,
                     std::string_view name = {});

}  // namespace cellshare
