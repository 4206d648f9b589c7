#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cellshare::http {

// PEM text throughout.
struct TlsOptions {
  std::string authorities;  // empty means the system's
  std::string certificate;
  std::string key;
  std::string server_name;  // to verify instead of the URL's host
  bool skip_verify = false;

  bool operator==(const TlsOptions&) const = default;
};

struct Call {
  std::string method = "GET";
  std::string target;  // path and query, already encoded; it goes after the base URL's path
  std::string content_type;
  std::string body;
  std::string authorization;
  std::size_t reply_limit_mib = 256;  // unless the body goes to a sink
};

struct Reply {
  int status = 0;
  std::string body;
  std::chrono::seconds retry_after{0};

  bool ok() const { return status >= 200 && status < 300; }
};

// No whole reply came. The server may or may not have acted on the call.
class TransportError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Blocking calls to one server, over pooled connections. Thread-safe.
class Client {
 public:
  using Sink = std::function<void(std::string_view)>;

  // `patience` is the longest silence to sit through. Throws InputError for a bad URL or PEM.
  // Without a proxy's URL it connects directly, whatever the environment says.
  Client(const std::string& base_url, const TlsOptions& tls, std::chrono::seconds patience,
         const std::string& proxy = "");
  ~Client();
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // With a sink, a successful reply's body goes there as it arrives. Throws TransportError.
  Reply send(const Call& call, const std::stop_token& stop = {}, const Sink& sink = {}) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// For one path segment or query value.
std::string encode(std::string_view text);
// The decoded value in a query such as "a=1&b=2"; empty if it has none. Throws InputError.
std::string query_value(std::string_view query, std::string_view name);

struct Url {
  std::string scheme;
  std::string host;
  int port = 0;
  std::string path;  // without a closing slash
};
// Throws InputError.
Url split_url(const std::string& url);

std::string basic_authorization(std::string_view user, std::string_view password);
// Throws InputError if the token could not stand in a header.
std::string bearer_authorization(std::string_view token);
std::string encode_base64(std::string_view bytes);
// Throws InputError.
std::string decode_base64(std::string_view text);

}  // namespace cellshare::http
