#pragma once

#include <string>
#include <string_view>

// Which proxy to use, by the rules of Go and so of kubectl. Both throw InputError.
namespace cellshare::http {

// The proxy's URL as Client takes it. `source` says where it was written.
std::string checked_proxy(const std::string& proxy, std::string_view source);

// From HTTPS_PROXY or HTTP_PROXY, and NO_PROXY; empty for none.
std::string proxy_from_environment(const std::string& url);

}  // namespace cellshare::http
