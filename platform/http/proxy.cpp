#include "platform/http/proxy.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"
#include "platform/http/client.hpp"

namespace cellshare::http {
namespace {

// The name in capitals comes first.
std::string variable(const std::string& name) {
  for (const std::string& spelling : {name, lower(name)}) {
    const char* value = std::getenv(spelling.c_str());
    if (value != nullptr && *value != 0) return value;
  }
  return "";
}

// As a text of 32 or 128 binary digits, so that a network is a prefix. Empty for a name.
std::string address_bits(std::string_view host) {
  const std::string text(host);
  const bool is_v6 = text.find(':') != std::string::npos;
  std::array<unsigned char, 16> bytes{};
  if (inet_pton(is_v6 ? AF_INET6 : AF_INET, text.c_str(), bytes.data()) != 1) return "";
  std::string bits;
  for (int at = 0; at < (is_v6 ? 16 : 4); ++at) bits += fmt::format("{:08b}", bytes[at]);
  return bits;
}

// An entry of NO_PROXY is *, a network, or an address or domain with or without a port.
bool covers(std::string_view entry, const Url& url) {
  if (entry == "*") return true;
  const std::string address = address_bits(url.host);
  if (const auto slash = entry.find('/'); slash != std::string_view::npos) {
    const std::string network = address_bits(entry.substr(0, slash));
    const auto length = parse_integer(entry.substr(slash + 1));
    return !address.empty() && network.size() == address.size() && length && *length >= 0 &&
           address.starts_with(network.substr(0, *length));
  }
  if (const auto colon = entry.rfind(':');
      colon != std::string_view::npos && address_bits(entry).empty()) {
    if (parse_integer(entry.substr(colon + 1)) != url.port) return false;
    entry = entry.substr(0, colon);
    if (entry.starts_with('[') && entry.ends_with(']')) entry = entry.substr(1, entry.size() - 2);
  }
  if (!address.empty()) return address_bits(entry) == address;
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  if (entry.starts_with('.')) return url.host.ends_with(entry);
  return url.host == entry || url.host.ends_with(fmt::format(".{}", entry));
}

}  // namespace

std::string checked_proxy(const std::string& proxy, std::string_view source) {
  const auto mark = proxy.find("://");
  const std::string scheme = mark == std::string::npos ? "http" : lower(proxy.substr(0, mark));
  std::string rest(trim(mark == std::string::npos ? proxy : proxy.substr(mark + 3)));
  // Go has a SOCKS proxy look the name up, which libcurl calls socks5h.
  if (scheme == "socks5" || scheme == "socks5h") return "socks5h://" + rest;
  if (scheme != "http" && scheme != "https")
    reject("{} begins with {}; write http://, https:// or socks5://", source, quote(scheme));
  // Without a port, libcurl would try 1080.
  rest.erase(std::min(rest.find('/', rest.rfind('@') + 1), rest.size()));
  const auto last = rest.find_last_of(":]@");
  if (last == std::string::npos || rest[last] != ':') rest += scheme == "http" ? ":80" : ":443";
  return scheme + "://" + rest;
}

std::string proxy_from_environment(const std::string& url) {
  const Url target = split_url(url);
  const std::string name = target.scheme == "https" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const std::string proxy = variable(name);
  const std::string direct = lower(variable("NO_PROXY")) + ",127.0.0.0/8,::1";
  const auto covers_target = [&](std::string_view entry) { return covers(entry, target); };
  if (proxy.empty() || target.host == "localhost" ||
      std::ranges::any_of(tokens(direct, ","), covers_target)) {
    return "";
  }
  return checked_proxy(proxy, name);
}

}  // namespace cellshare::http
