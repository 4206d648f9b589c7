// The only file that includes cpprestsdk.
#include "platform/http/client.hpp"

#include <algorithm>
#include <cstdlib>
#include <latch>
#include <mutex>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"

#define _TURN_OFF_PLATFORM_STRING  // NOLINT: cpprestsdk's switch for its U() macro
#include <cpprest/http_client.h>
#include <openssl/err.h>
#include <pplx/threadpool.h>

namespace cellshare::http {
namespace {

namespace rest = web::http;

constexpr int kPoolThreads = 2;  // they only move bytes, and the default is forty

web::uri checked_url(const std::string& url) {
  if (web::uri::validate(url)) {
    const web::uri parsed(url);
    if (!parsed.user_info().empty()) reject("the URL has a user name in it; give that separately");
    const bool web_scheme = parsed.scheme() == "http" || parsed.scheme() == "https";
    if (web_scheme && !parsed.host().empty() && parsed.query().empty()) {
      std::string base = url.substr(0, url.find_last_not_of('/') + 1);
      if (!parsed.host().starts_with('[')) return {base};
      // cpprestsdk would look up an IPv6 address with its brackets on.
      const std::string bare = parsed.host().substr(1, parsed.host().size() - 2);
      const int port = parsed.port() > 0 ? parsed.port() : parsed.scheme() == "https" ? 443 : 80;
      web::uri_builder builder{web::uri(base)};
      return builder.set_host(bare).set_port(port).to_uri();
    }
  }
  reject("{} is not a usable URL; write http://HOST:PORT or https://HOST:PORT/PREFIX", quote(url));
}

void configure_tls(boost::asio::ssl::context& context, const TlsOptions& tls) {
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  if (!tls.authorities.empty()) {
    // A fresh store, so that the given authorities replace the system's.
    SSL_CTX_set_cert_store(context.native_handle(), X509_STORE_new());
    context.add_certificate_authority(boost::asio::buffer(tls.authorities));
  }
  if (!tls.certificate.empty()) {
    context.use_certificate_chain(boost::asio::buffer(tls.certificate));
    context.use_private_key(boost::asio::buffer(tls.key), boost::asio::ssl::context::pem);
  }
}

// cpprestsdk passes OpenSSL's code on, though under the system's category.
bool is_untrusted(const rest::http_exception& error) {
  const auto code = static_cast<unsigned>(error.error_code().value());
  return ERR_GET_LIB(code) == ERR_LIB_SSL &&
         ERR_GET_REASON(code) == SSL_R_CERTIFICATE_VERIFY_FAILED;
}

// A failed call is reported before it is cleaned up, by a short chain of steps which the pool would
// drop at exit. Each meeting of all its threads ends one step.
void finish_queued_steps() {
  auto& queue = crossplat::threadpool::shared_instance().service();
  for (int step = 0; step < 8; ++step) {
    const auto meeting = std::make_shared<std::latch>(kPoolThreads + 1);
    for (int thread = 0; thread < kPoolThreads; ++thread)
      queue.post([meeting] { meeting->arrive_and_wait(); });
    meeting->arrive_and_wait();
  }
}

void start_pool() {
  OPENSSL_init_ssl(0, nullptr);  // first, so that at exit it outlasts the threads that use it
  crossplat::threadpool::initialize_with_threads(kPoolThreads);
  pplx::get_ambient_scheduler();  // or the first calls make it, behind a lock that TSan can't see
  std::ignore = std::atexit(finish_queued_steps);
}

rest::client::http_client make_client(const std::string& url, const TlsOptions& tls,
                                      std::chrono::seconds patience) {
  static std::once_flag pool_started;
  std::call_once(pool_started, start_pool);
  try {
    boost::asio::ssl::context trial(boost::asio::ssl::context::tls_client);
    configure_tls(trial, tls);
  } catch (const std::exception& error) {
    reject("a certificate or key for {} is not valid PEM: {}", url, error.what());
  }
  rest::client::http_client_config config;
  config.set_timeout(patience);
  config.set_max_redirects(0);
  config.set_validate_certificates(!tls.skip_verify);
  config.set_ssl_context_callback([tls](auto& context) { configure_tls(context, tls); });
  return {checked_url(url), config};
}

// Waits for one byte and then takes what else is there, since a longer read waits until it is full.
void pump(const rest::http_response& response, const Client::Sink& sink) {
  auto buffer = response.body().streambuf();
  std::vector<std::uint8_t> block;
  while (true) {
    block.resize(std::clamp<std::size_t>(buffer.in_avail(), 1, 65536));
    const std::size_t count = buffer.getn(block.data(), block.size()).get();
    if (count == 0) return;
    sink({reinterpret_cast<const char*>(block.data()), count});
  }
}

}  // namespace

struct Client::Impl {
  rest::client::http_client client;
  std::string server_name;
};

Client::Client(const std::string& base_url, const TlsOptions& tls, std::chrono::seconds patience)
    : impl_(std::make_unique<Impl>(Impl{make_client(base_url, tls, patience), tls.server_name})) {}

Client::~Client() = default;

Reply Client::send(const Call& call, const std::stop_token& stop, const Sink& sink) const {
  rest::http_request request(call.method);
  request.set_request_uri(call.target);
  request.headers().add("User-Agent", "cellshare");
  request.headers().add("Accept", "application/json");
  if (!call.authorization.empty()) request.headers().add("Authorization", call.authorization);
  if (!impl_->server_name.empty()) request.headers().add("Host", impl_->server_name);
  if (!call.content_type.empty()) {
    request.set_body(std::vector<unsigned char>(call.body.begin(), call.body.end()));
    request.headers().set_content_type(call.content_type);
  }

  const pplx::cancellation_token_source cancellation;
  const std::stop_callback on_stop(stop, [&] { cancellation.cancel(); });
  Reply reply;
  const Sink collect = [&](std::string_view part) {
    reply.body += part;
    if (reply.body.size() > kLargestReply) throw TransportError("the reply is over 256 MiB");
  };
  try {
    const auto response = impl_->client.request(request, cancellation.get_token()).get();
    reply.status = response.status_code();
    if (int seconds = 0; response.headers().match("Retry-After", seconds)) {
      reply.retry_after = std::chrono::seconds(std::clamp(seconds, 0, 60));
    }
    pump(response, sink && reply.ok() ? sink : collect);
    response.content_ready().wait();
  } catch (const rest::http_exception& error) {
    const std::string cause = error.what();
    throw TransportError(
        is_untrusted(error)
            ? cause + " (check that the CA signed the server's certificate, and for this name)"
            : cause);
  } catch (const pplx::task_canceled&) {
    throw TransportError("cancelled");
  } catch (...) {
    cancellation.cancel();  // or the body would go on arriving
    throw;
  }
  return reply;
}

std::string encode(std::string_view text) {
  return web::uri::encode_data_string(std::string(text));
}

std::string query_value(std::string_view query, std::string_view name) {
  const auto values = web::uri::split_query(std::string(query));
  const auto found = values.find(std::string(name));
  try {
    return found == values.end() ? "" : web::uri::decode(replaced(found->second, "+", " "));
  } catch (const web::uri_exception&) {
    reject("{} is not percent-encoded", name);
  }
}

Url split_url(const std::string& url) {
  const web::uri parsed = checked_url(url);
  const int usual_port = parsed.scheme() == "https" ? 443 : 80;
  return {parsed.scheme(), parsed.host(), parsed.port() > 0 ? parsed.port() : usual_port,
          parsed.is_path_empty() ? "" : parsed.path()};
}

std::string basic_authorization(std::string_view user, std::string_view password) {
  return "Basic " + encode_base64(fmt::format("{}:{}", user, password));
}

std::string bearer_authorization(std::string_view token) {
  token = trim(token);
  if (token.empty() || std::ranges::any_of(token, [](char c) { return c <= ' ' || c > '~'; })) {
    reject("the token is empty or has more than one word; give the token alone");
  }
  return fmt::format("Bearer {}", token);
}

std::string encode_base64(std::string_view bytes) {
  return utility::conversions::to_base64(std::vector<unsigned char>(bytes.begin(), bytes.end()));
}

std::string decode_base64(std::string_view text) {
  std::string compact;
  for (const auto piece : tokens(text, " \r\n")) compact += piece;
  try {
    const auto bytes = utility::conversions::from_base64(compact);
    return {bytes.begin(), bytes.end()};
  } catch (const std::runtime_error& error) {
    reject("not valid base64: {}", error.what());
  }
}

}  // namespace cellshare::http
