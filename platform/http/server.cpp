// The only file that includes Boost.Beast.
#include "platform/http/server.hpp"

#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <boost/asio/dispatch.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/ssl.hpp>
#include <optional>
#include <thread>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "platform/http/occupancy.hpp"

namespace cellshare::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace wire = beast::http;
using Tcp = asio::ip::tcp;
using ErrorCode = beast::error_code;

// Longer than Go's 90 s, so that it is the client that closes an idle connection.
constexpr auto kIdleTime = std::chrono::seconds(120);
constexpr auto kTransferTime = std::chrono::seconds(30);
constexpr auto kLingerTime = std::chrono::seconds(2);
constexpr std::uint32_t kHeaderLimit = 32 * 1024;
constexpr std::size_t kReadSize = 65536;
constexpr std::size_t kIdleReadSize = 4096;
constexpr std::size_t kFieldOverhead = 128;
constexpr std::size_t kLeastBufferMib = 64;

struct Site {
  std::map<std::string, Route> routes;
  std::size_t body_limit_mib = 0;
  bool local_names_only = false;
  std::optional<Occupancy> occupancy;
};

std::size_t most_descriptors() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const rlimit raised{files.rlim_max, files.rlim_max};
  return (setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised : files).rlim_cur;
}

bool is_local_name(const std::string& host) {
  const std::string name = lower(host.substr(0, host.find(':')));
  ErrorCode not_an_address;
  asio::ip::make_address(name, not_an_address);
  return name == "localhost" || name.starts_with('[') || !not_an_address;
}

using TlsStream = beast::ssl_stream<beast::tcp_stream>;

template <typename Stream>
class Connection : public std::enable_shared_from_this<Connection<Stream>> {
 public:
  Connection(Stream stream, Site& site) : stream_(std::move(stream)), site_(site) {}
  ~Connection() { site_.occupancy->leave(seat_); }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void start() {
    seat_ = site_.occupancy->enter([weak = this->weak_from_this()] {
      if (const auto self = weak.lock()) self->tcp().close();
    });
    if constexpr (std::is_same_v<Stream, TlsStream>) {
      tcp().expires_after(kTransferTime);
      stream_.async_handshake(
          asio::ssl::stream_base::server,
          [next = then(&Connection::read_header)](ErrorCode error) { next(error, 0); });
    } else {
      read_header();
    }
  }

 private:
  beast::tcp_stream& tcp() { return beast::get_lowest_layer(stream_); }

  void read_header() {
    if (buffer_.size() == 0 && buffer_.capacity() > kIdleReadSize) buffer_.shrink_to_fit();
    buffer_.reserve(kIdleReadSize);  // Beast reads no more at a time than the buffer has room for
    parser_.emplace();
    parser_->header_limit(kHeaderLimit);
    parser_->body_limit(site_.body_limit_mib << 20);
    tcp().expires_after(kIdleTime);
    wire::async_read_header(stream_, buffer_, *parser_, then(&Connection::on_header));
  }

  std::function<void(ErrorCode, std::size_t)> then(void (Connection::*step)()) {
    return [self = this->shared_from_this(), step](ErrorCode error, std::size_t /*bytes*/) {
      if (self->site_.occupancy->was_dropped(self->seat_)) return;
      error ? self->on_error(error) : ((*self).*step)();
    };
  }

  void on_header() {
    tcp().expires_after(kTransferTime);
    // Boost 1.74 drops the limit's error when the body begins in the same read as the header.
    if (parser_->content_length().value_or(0) > site_.body_limit_mib << 20) {
      return on_error(wire::error::body_limit);
    }
    hold_request();
    if (!beast::iequals(parser_->get()[wire::field::expect], "100-continue")) return read_body();
    reply_ = {wire::status::continue_, 11};
    wire::async_write(stream_, reply_, then(&Connection::read_body));
  }

  // Counted before it arrives, so a chunked body counts as the largest.
  void hold_request() {
    const std::size_t body =
        parser_->chunked() ? site_.body_limit_mib << 20 : parser_->content_length().value_or(0);
    const std::size_t fields = std::distance(parser_->get().begin(), parser_->get().end());
    if (body > kIdleReadSize) buffer_.reserve(kReadSize);
    site_.occupancy->hold(seat_, body + fields * kFieldOverhead + buffer_.capacity());
  }

  void read_body() { wire::async_read(stream_, buffer_, *parser_, then(&Connection::dispatch)); }

  void on_error(ErrorCode error) {
    const bool malformed =
        error.category() == make_error_code(wire::error::bad_method).category() &&
        error != wire::error::end_of_stream;
    if (!malformed) return;
    keep_alive_ = false;
    if (error == wire::error::body_limit) {
      write(text_response(
          413, fmt::format("the body is over the limit of {} MiB", site_.body_limit_mib)));
    } else if (error == wire::error::header_limit || error == wire::error::buffer_overflow) {
      write(text_response(431, "the header is over the limit of 32 KiB"));
    } else {
      write(text_response(400, "not valid HTTP: " + error.message()));
    }
  }

  void dispatch() {
    const auto request = parser_->release();  // and so freed while a slow answer is awaited
    keep_alive_ = request.keep_alive();
    if (site_.local_names_only && !is_local_name(std::string(request[wire::field::host])))
      return write(text_response(403, "open this as localhost, or by its IP address"));
    const std::string path(request.target().substr(0, request.target().find('?')));
    const std::string query(
        request.target().substr(std::min(path.size() + 1, request.target().size())));
    const auto route = site_.routes.find(path);
    if (route == site_.routes.end()) return write(text_response(404, "no route " + quote(path)));
    if (request.method_string() != route->second.method) {
      return write(text_response(405, fmt::format("{} takes {}", path, route->second.method)));
    }
    if (!route->second.answers_at_once && !site_.occupancy->await_answer(seat_))
      return write(text_response(503, "too many requests are waiting; try again"));
    try {
      const auto self = this->shared_from_this();
      const auto send = [self](Response response) {
        asio::dispatch(self->stream_.get_executor(), [self, sent = std::move(response)]() mutable {
          self->write(std::move(sent));
        });
      };
      // Nothing else uses the socket until the reply is sent.
      const auto hung_up = [self, socket = tcp().socket().native_handle()] {
        pollfd state{socket, POLLRDHUP, 0};
        return ::poll(&state, 1, 0) > 0;
      };
      route->second.handler(request.method() == wire::verb::get ? query : request.body(),
                            {send, hung_up});
    } catch (const InputError& error) {
      write(text_response(400, error.what()));
    } catch (const std::exception& error) {
      spdlog::error("{} failed: {}", path, error.what());
      write(text_response(500, error.what()));
    }
  }

  void write(Response response) {
    parser_.reset();
    site_.occupancy->hold(seat_, response.body.size());
    reply_ = {static_cast<wire::status>(response.status), 11, std::move(response.body)};
    reply_.set(wire::field::content_type, response.content_type);
    for (const auto& [name, value] : response.headers) reply_.set(name, value);
    reply_.keep_alive(keep_alive_);
    reply_.prepare_payload();
    tcp().expires_after(kTransferTime);
    wire::async_write(stream_, reply_, then(&Connection::on_written));
  }

  void on_written() {
    reply_ = {};
    reply_.body().shrink_to_fit();
    site_.occupancy->hold(seat_, 0);
    if (keep_alive_) return read_header();
    ErrorCode ignored;
    tcp().socket().shutdown(Tcp::socket::shutdown_send, ignored);
    tcp().expires_after(kLingerTime);
    discard_input();
  }

  // Closing with unread input would reset the connection before the client has read our reply.
  void discard_input() {
    buffer_.clear();
    tcp().async_read_some(buffer_.prepare(kIdleReadSize), then(&Connection::discard_input));
  }

  Stream stream_;
  Site& site_;
  Occupancy::Seat seat_;
  beast::flat_buffer buffer_{2 * kReadSize};  // a chunk's header has no other limit
  std::optional<wire::request_parser<wire::string_body>> parser_;
  wire::response<wire::string_body> reply_;
  bool keep_alive_ = false;
};

// A certificate and key that may be replaced while they are in use.
class Identity {
 public:
  explicit Identity(const ServerOptions& options)
      : files_{options.certificate_file, options.key_file} {
    load();
  }

  // OpenSSL keeps a replaced context alive for the connections that use it.
  asio::ssl::context& current() {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_check_) return *context_;
    next_check_ = now + std::chrono::seconds(1);
    try {
      load();
    } catch (const InputError& error) {
      spdlog::error("{}; keeping the last good certificate", error.what());
    }
    return *context_;
  }

 private:
  void load() {
    const std::pair content{read_file(files_.first, 1), read_file(files_.second, 1)};
    if (context_ && content == loaded_) return;
    try {
      auto context = std::make_unique<asio::ssl::context>(asio::ssl::context::tls_server);
      SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
      context->use_certificate_chain(asio::buffer(content.first));
      context->use_private_key(asio::buffer(content.second), asio::ssl::context::pem);
      if (SSL_CTX_check_private_key(context->native_handle()) != 1)
        throw std::runtime_error("they differ in kind");
      context_ = std::move(context);
    } catch (const std::runtime_error& error) {
      reject("{} and {} are not a certificate and its key in PEM: {}", files_.first, files_.second,
             error.what());
    }
    loaded_ = content;
    spdlog::info("serving the certificate in {}", files_.first);
  }

  std::pair<std::string, std::string> files_;
  std::pair<std::string, std::string> loaded_;
  std::unique_ptr<asio::ssl::context> context_;
  std::chrono::steady_clock::time_point next_check_;
};

Tcp::endpoint parse_address(const std::string& address) {
  const auto colon = address.rfind(':');
  const auto port = parse_integer(colon == std::string::npos ? "" : address.substr(colon + 1));
  std::string host = address.substr(0, colon);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  if (host == "localhost") host = "127.0.0.1";
  ErrorCode error;
  const auto ip = asio::ip::make_address(host.empty() ? "0.0.0.0" : host, error);
  if (error || !port || *port < 0 || *port > 65535) {
    reject("cannot listen on {}; write an IP address and a port, as in 127.0.0.1:8888",
           quote(address));
  }
  return {ip, static_cast<unsigned short>(*port)};
}

}  // namespace

struct Server::Impl {
  Site site;
  std::optional<Identity> identity;
  asio::io_context io{1};
  Tcp::acceptor acceptor{io};
  asio::steady_timer pause{io};
  std::thread thread;

  void accept() {
    acceptor.async_accept([this](ErrorCode error, Tcp::socket socket) {
      if (error) {  // out of descriptors, most likely, which passes
        pause.expires_after(std::chrono::milliseconds(100));
        return pause.async_wait([this](ErrorCode /*cancelled*/) { accept(); });
      }
      socket.set_option(Tcp::no_delay(true), error);
      if (identity) {
        std::make_shared<Connection<TlsStream>>(TlsStream(std::move(socket), identity->current()),
                                                site)
            ->start();
      } else {
        std::make_shared<Connection<beast::tcp_stream>>(beast::tcp_stream(std::move(socket)), site)
            ->start();
      }
      accept();
    });
  }
};

Server::Server(const ServerOptions& options, std::map<std::string, Route> routes)
    : impl_(std::make_unique<Impl>()) {
  impl_->site.routes = std::move(routes);
  impl_->site.body_limit_mib = options.body_limit_mib;
  impl_->site.occupancy.emplace(
      std::min(options.most_connections, affordable_connections(most_descriptors())),
      std::max(kLeastBufferMib, 2 * options.body_limit_mib) << 20);
  if (!options.certificate_file.empty()) impl_->identity.emplace(options);
  try {
    impl_->acceptor = Tcp::acceptor(impl_->io, parse_address(options.address));
  } catch (const boost::system::system_error& error) {
    reject("cannot listen on {}: {}", options.address, error.code().message());
  }
  impl_->site.local_names_only =
      options.for_browsers && impl_->acceptor.local_endpoint().address().is_loopback();
  impl_->accept();
  impl_->thread = std::thread([this] { impl_->io.run(); });
}

Server::~Server() {
  stop();
}

void Server::stop() {
  if (!impl_->thread.joinable()) return;
  // Posted, so that replies already handed over are written first.
  asio::post(impl_->io, [this] { impl_->io.stop(); });
  impl_->thread.join();
}

std::string Server::address() const {
  const auto endpoint = impl_->acceptor.local_endpoint();
  return fmt::format(fmt::runtime(endpoint.address().is_v6() ? "[{}]:{}" : "{}:{}"),
                     endpoint.address().to_string(), endpoint.port());
}

}  // namespace cellshare::http
