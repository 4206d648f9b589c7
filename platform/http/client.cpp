// The only file that includes libcurl.
#include "platform/http/client.hpp"

#include <curl/curl.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>

#include "base/error.hpp"
#include "base/text.hpp"
#include "platform/http/pem.hpp"

namespace cellshare::http {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kHeaderLimitKib = 64;
constexpr std::size_t kFailureLimitMib = 1;
constexpr int kPatiencesForAReply = 10;  // or one that trickles would never end

template <typename Object, auto Release>
using Owned = std::unique_ptr<Object, decltype([](Object* object) { Release(object); })>;

// Empty if it has none.
std::string part_of(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* found = nullptr;
  if (curl_url_get(url, part, &found, flags) != CURLUE_OK) return "";
  return Owned<char, curl_free>(found).get();
}

std::string host_and_port(const std::string& host, int port) {
  return fmt::format(fmt::runtime(host.find(':') == std::string::npos ? "{}:{}" : "[{}]:{}"), host,
                     port);
}

// The state of one call. libcurl's callbacks must not throw, so they keep their failure here.
struct Transfer {
  CURL* handle;
  const Call& call;
  const Client::Sink& sink;
  Reply reply;
  std::size_t header_bytes = 0;
  Clock::time_point heard = Clock::now();
  std::exception_ptr failure;

  void take_header(std::string_view line) {
    header_bytes += line.size();
    if (header_bytes > kHeaderLimitKib << 10) throw TransportError(header_too_long());
    long status = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    reply.status = static_cast<int>(status);
  }

  void take_body(std::string_view part) {
    if (sink && reply.ok()) return sink(part);
    const std::size_t limit_mib = reply.ok() ? call.reply_limit_mib : kFailureLimitMib;
    if (reply.body.size() + part.size() > limit_mib << 20)
      throw TransportError(fmt::format("the reply is over the limit of {} MiB", limit_mib));
    reply.body += part;
  }

  template <void (Transfer::*Take)(std::string_view)>
  static std::size_t callback(char* bytes, std::size_t /*one*/, std::size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      (transfer.*Take)({bytes, size});
      transfer.heard = Clock::now();
      return size;
    } catch (...) {
      transfer.failure = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }

  static std::string header_too_long() {
    return fmt::format("the reply's header is over the limit of {} KiB", kHeaderLimitKib);
  }
};

// One connection, which stays open between calls.
struct Line {
  std::array<char, CURL_ERROR_SIZE> error{};
  Owned<CURLM, curl_multi_cleanup> multi{curl_multi_init()};
  Owned<CURL, curl_easy_cleanup> handle{curl_easy_init()};

  template <typename Value>
  void set(CURLoption option, Value value) {
    if (const CURLcode code = curl_easy_setopt(handle.get(), option, value); code != CURLE_OK)
      throw TransportError(curl_easy_strerror(code));
  }

  void set_from_environment(CURLoption option, const char* variable) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != 0)
      set(option, value);
  }

  void set_pem(CURLoption option, const std::string& pem) {
    curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
    if (!pem.empty()) set(option, &blob);
  }

  // Through the multi interface, since only that can be woken for a stop.
  void run(Transfer& transfer, std::chrono::seconds patience, const std::stop_token& stop) {
    const auto end =
        transfer.sink ? Clock::time_point::max() : Clock::now() + kPatiencesForAReply * patience;
    error[0] = 0;
    curl_multi_add_handle(multi.get(), handle.get());
    const auto remove = [this](CURL* added) { curl_multi_remove_handle(multi.get(), added); };
    const std::unique_ptr<CURL, decltype(remove)> added(handle.get(), remove);
    const std::stop_callback on_stop(stop, [this] { curl_multi_wakeup(multi.get()); });
    while (true) {
      if (stop.stop_requested()) throw TransportError("cancelled");
      int count = 0;
      if (const CURLMcode code = curl_multi_perform(multi.get(), &count); code != CURLM_OK)
        throw TransportError(curl_multi_strerror(code));
      if (transfer.failure) std::rethrow_exception(transfer.failure);
      if (const CURLMsg* done = curl_multi_info_read(multi.get(), &count))
        return check(done->data.result);
      if (Clock::now() > std::min(transfer.heard + patience, end))
        throw TransportError("the request timed out");
      curl_multi_poll(multi.get(), nullptr, 0, 500, nullptr);
    }
  }

  void check(CURLcode code) const {
    if (code == CURLE_OK) return;
    // How libcurl reports a header line of more than 100 KiB, which it never passes on.
    if (code == CURLE_OUT_OF_MEMORY) throw TransportError(Transfer::header_too_long());
    std::string cause = error[0] != 0 ? error.data() : curl_easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION)
      cause += " (check that the CA signed the server's certificate, and for this name)";
    throw TransportError(cause);
  }
};

using Strings = Owned<curl_slist, curl_slist_free_all>;

Strings list_of(const std::vector<std::string>& texts) {
  curl_slist* list = nullptr;
  for (const std::string& text : texts) list = curl_slist_append(list, text.c_str());
  return Strings(list);
}

}  // namespace

struct Client::Impl {
  std::string base;
  TlsOptions tls;
  std::chrono::seconds patience;
  std::string proxy;
  Strings real_address;  // where `base` has the name to verify in its place
  std::mutex mutex;
  std::vector<std::unique_ptr<Line>> idle;

  std::unique_ptr<Line> open_line() const {
    auto line = std::make_unique<Line>();
    if (!line->multi || !line->handle) throw TransportError("cannot open another connection");
    line->set(CURLOPT_ERRORBUFFER, line->error.data());
    line->set(CURLOPT_NOSIGNAL, 1L);
    line->set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    line->set(CURLOPT_PATH_AS_IS, 1L);
    line->set(CURLOPT_BUFFERSIZE, 65536L);
    line->set(CURLOPT_USERAGENT, "cellshare");
    line->set(CURLOPT_HEADERFUNCTION, &Transfer::callback<&Transfer::take_header>);
    line->set(CURLOPT_WRITEFUNCTION, &Transfer::callback<&Transfer::take_body>);
    line->set(CURLOPT_CONNECT_TO, real_address.get());
    // Both are set even if empty, or libcurl would read the environment by rules of its own.
    line->set(CURLOPT_PROXY, proxy.c_str());
    line->set(CURLOPT_NOPROXY, "");
    line->set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
    for (const auto option : {CURLOPT_SSL_VERIFYPEER, CURLOPT_PROXY_SSL_VERIFYPEER})
      line->set(option, tls.skip_verify ? 0L : 1L);
    for (const auto option : {CURLOPT_SSL_VERIFYHOST, CURLOPT_PROXY_SSL_VERIFYHOST})
      line->set(option, tls.skip_verify ? 0L : 2L);
    // Go and OpenSSL look here for the system's authorities, and libcurl does not.
    for (const auto option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO})
      line->set_from_environment(option, "SSL_CERT_FILE");
    for (const auto option : {CURLOPT_CAPATH, CURLOPT_PROXY_CAPATH})
      line->set_from_environment(option, "SSL_CERT_DIR");
    if (!tls.authorities.empty()) {  // they replace the system's
      line->set(CURLOPT_CAINFO, nullptr);
      line->set(CURLOPT_CAPATH, nullptr);
    }
    line->set_pem(CURLOPT_CAINFO_BLOB, tls.authorities);
    line->set_pem(CURLOPT_PROXY_CAINFO_BLOB, tls.authorities);
    if (!tls.certificate.empty()) {
      line->set_pem(CURLOPT_SSLCERT_BLOB, tls.certificate);
      line->set_pem(CURLOPT_SSLKEY_BLOB, tls.key);
    }
    return line;
  }

  std::unique_ptr<Line> take_line() {
    const std::lock_guard lock(mutex);
    if (idle.empty()) return open_line();
    auto line = std::move(idle.back());
    idle.pop_back();
    return line;
  }
};

Client::Client(const std::string& base_url, const TlsOptions& tls, std::chrono::seconds patience,
               const std::string& proxy)
    : impl_(std::make_unique<Impl>()) {
  static std::once_flag started;
  std::call_once(started, [] { curl_global_init(CURL_GLOBAL_DEFAULT); });
  const Url url = split_url(base_url);
  if (const std::string problem = pem_problem(tls.authorities, tls.certificate, tls.key);
      !problem.empty()) {
    reject("a certificate or key for {} is not valid PEM: {}", base_url, problem);
  }
  const bool renamed = !tls.server_name.empty() && url.scheme == "https";
  impl_->base =
      fmt::format("{}://{}{}", url.scheme,
                  host_and_port(renamed ? tls.server_name : url.host, url.port), url.path);
  if (renamed) impl_->real_address = list_of({"::" + host_and_port(url.host, url.port)});
  impl_->tls = tls;
  impl_->patience = patience;
  impl_->proxy = proxy;
}

Client::~Client() = default;

Reply Client::send(const Call& call, const std::stop_token& stop, const Sink& sink) const {
  // A header with no value is one that libcurl leaves out.
  const Strings headers =
      list_of({"Accept: application/json", "Expect:", "Content-Type: " + call.content_type,
               "Authorization: " + call.authorization});
  std::unique_ptr<Line> line = impl_->take_line();
  Transfer transfer{line->handle.get(), call, sink};
  line->set(CURLOPT_URL, (impl_->base + call.target).c_str());
  line->set(CURLOPT_HTTPHEADER, headers.get());
  line->set(CURLOPT_HEADERDATA, &transfer);
  line->set(CURLOPT_WRITEDATA, &transfer);
  line->set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(call.body.size()));
  line->set(CURLOPT_POSTFIELDS, call.body.data());
  if (call.content_type.empty()) line->set(CURLOPT_HTTPGET, 1L);
  line->set(CURLOPT_CUSTOMREQUEST, call.method.c_str());
  try {
    line->run(transfer, impl_->patience, stop);
  } catch (const TransportError& error) {
    if (impl_->proxy.empty()) throw;
    // Not its URL, which may hold a password.
    throw TransportError(fmt::format("{} (through the proxy)", error.what()));
  }
  curl_off_t wait = 0;
  curl_easy_getinfo(line->handle.get(), CURLINFO_RETRY_AFTER, &wait);
  transfer.reply.retry_after = std::chrono::seconds(std::clamp<curl_off_t>(wait, 0, 60));
  const std::lock_guard lock(impl_->mutex);
  impl_->idle.push_back(std::move(line));
  return std::move(transfer.reply);
}

std::string encode(std::string_view text) {
  if (text.empty()) return "";
  const int size = static_cast<int>(text.size());
  return Owned<char, curl_free>(curl_easy_escape(nullptr, text.data(), size)).get();
}

std::string query_value(std::string_view query, std::string_view name) {
  std::string value;
  for (const std::string_view pair : tokens(query, "&")) {
    if (pair.starts_with(name) && pair.substr(name.size()).starts_with('='))
      value = replaced(pair.substr(name.size() + 1), "+", " ");
  }
  int size = 0;
  const Owned<char, curl_free> decoded(curl_easy_unescape(nullptr, value.c_str(), 0, &size));
  // libcurl passes a broken escape through, and each good one makes three letters into one.
  if (size != std::ssize(value) - 2 * std::ranges::count(value, '%'))
    reject("{} is not percent-encoded", name);
  return {decoded.get(), static_cast<std::size_t>(size)};
}

Url split_url(const std::string& url) {
  const Owned<CURLU, curl_url_cleanup> parsed(curl_url());
  const bool valid = curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK;
  const auto part = std::bind_front(part_of, parsed.get());
  if (!part(CURLUPART_USER, 0).empty())
    reject("the URL has a user name in it; give that separately");
  Url parts{.scheme = part(CURLUPART_SCHEME, 0),
            .host = lower(part(CURLUPART_HOST, 0)),
            .path = part(CURLUPART_PATH, 0)};
  if (!valid || (parts.scheme != "http" && parts.scheme != "https") ||
      !part(CURLUPART_QUERY, 0).empty()) {
    reject("{} is not a usable URL; write http://HOST:PORT or https://HOST:PORT/PREFIX",
           quote(url));
  }
  parts.port = std::stoi(part(CURLUPART_PORT, CURLU_DEFAULT_PORT));
  std::erase_if(parts.host, [](char each) { return each == '[' || each == ']'; });
  parts.path.erase(parts.path.find_last_not_of('/') + 1);
  return parts;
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
  std::string text(bytes.size() / 3 * 4 + 5, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()),
                              static_cast<int>(bytes.size())));
  return text;
}

std::string decode_base64(std::string_view text) {
  std::string compact;
  for (const auto piece : tokens(text, " \r\n")) compact += piece;
  std::string bytes(compact.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(compact.data()),
                                   static_cast<int>(compact.size()));
  // OpenSSL counts the padding as bytes, and takes it anywhere.
  const std::size_t padding = compact.size() - std::min(compact.find('='), compact.size());
  if (size < static_cast<int>(padding) || padding > 2) reject("not valid base64");
  bytes.resize(size - padding);
  return bytes;
}

}  // namespace cellshare::http
