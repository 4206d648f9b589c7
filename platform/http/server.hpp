#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace cellshare::http {

struct Response {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers;
};

inline Response text_response(int status, const std::string& message) {
  return {status, message + '\n', "text/plain; charset=utf-8"};
}

// Sends the reply. Call it once, from any thread, so that a slow answer holds up no other. It
// must not outlive its server.
struct Responder {
  std::function<void(Response)> send;
  std::function<bool()> hung_up;  // whether the client has closed its end; ask before sending

  void operator()(Response response) const { send(std::move(response)); }
};

// The input is the body, or a GET's query, and is valid only during the call. An InputError becomes
// a 400.
using Handler = std::function<void(const std::string& input, const Responder& respond)>;

struct Route {
  std::string method;
  Handler handler;
  bool answers_at_once = false;  // and so is never turned away for the requests that wait
};

inline Route get_route(std::function<Response()> answer) {
  return {"GET",
          [answer = std::move(answer)](const std::string& /*query*/, const Responder& respond) {
            respond(answer());
          },
          true};
}

struct ServerOptions {
  std::string address;  // HOST:PORT; port 0 picks a free one
  std::size_t body_limit_mib = 1;
  std::size_t most_connections = 512;  // past that, a new one takes the place of the stalest
  // PEM files, for TLS. New connections get a changed pair within a second.
  std::string certificate_file;
  std::string key_file;
  // On loopback, refuses host names but localhost: any web site can point its own name there.
  bool for_browsers = false;
};

// An HTTP/1.1 server on one thread of its own, which runs the handlers.
class Server {
 public:
  // Routes are by path. Throws InputError if it cannot listen.
  Server(const ServerOptions& options, std::map<std::string, Route> routes);
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  // No handler runs after this. A Responder may still be called, and does nothing.
  void stop();
  // HOST:PORT as bound.
  std::string address() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace cellshare::http
