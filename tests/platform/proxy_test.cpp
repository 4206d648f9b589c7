#include "platform/http/proxy.hpp"

#include "platform/http/client.hpp"
#include "tests/support.hpp"

namespace cellshare::http {

TEST_CASE("NO_PROXY is read as kubectl reads it") {
  struct Case {
    const char* no_proxy;
    const char* url;
    bool direct;
  };
  const Case cases[] = {
      {"", "https://api.example", false},
      {"", "https://localhost:6443", true},
      {"", "https://127.0.0.9", true},
      {"", "https://[::1]:6443", true},
      {"a, *", "https://api.example", true},
      {"Example", "https://api.example", true},
      {"ample", "https://api.example", false},
      {"api.example", "https://API.example", true},
      {".api.example", "https://api.example", false},
      {"*.example", "https://api.example", true},
      {"example:443", "https://api.example", true},
      {"example:443", "https://api.example:6443", false},
      {"192.0.2.0/25", "https://192.0.2.127", true},
      {"192.0.2.0/25", "https://192.0.2.128", false},
      {"192.0.2.0/25", "https://api.example", false},
      {"192.0.2.1:6443", "https://192.0.2.1:6443", true},
      {"2001:db8::/32", "https://[2001:db8::5]", true},
      {"[2001:db8:0::5]:443", "https://[2001:db8::5]", true},
  };
  unsetenv("HTTPS_PROXY");
  unsetenv("no_proxy");
  setenv("https_proxy", "proxy.example:3128", 1);
  for (const Case& each : cases) {
    INFO(std::string(each.no_proxy), " and ", std::string(each.url));
    setenv("NO_PROXY", each.no_proxy, 1);
    CHECK(proxy_from_environment(each.url) == (each.direct ? "" : "http://proxy.example:3128"));
  }
}

TEST_CASE("a proxy gets its scheme's port, and an unknown scheme is refused") {
  CHECK(checked_proxy("http://me:secret@proxy/", "x") == "http://me:secret@proxy:80");
  CHECK(checked_proxy("https://[::1]", "x") == "https://[::1]:443");
  CHECK(checked_proxy("socks5://proxy:1080", "x") == "socks5h://proxy:1080");
  CHECK_CONTAINS(testing::rejection([] { checked_proxy("ftp://proxy", "proxy-url"); }),
                 "proxy-url begins with \"ftp\"");
}

TEST_CASE("base64 and queries are decoded, or refused") {
  for (const std::string bytes : {"", "a", "ab", "abc", "abcd"})
    CHECK(decode_base64(encode_base64(bytes) + "\n") == bytes);
  for (const char* text : {"YQ", "Y=Q=", "====", "a b!c"})
    CHECK_CONTAINS(testing::rejection([&] { decode_base64(text); }), "not valid base64");
  CHECK(query_value("qq=1&q=" + encode("5% & é") + "+x", "q") == "5% & é x");
  CHECK_CONTAINS(testing::rejection([] { query_value("q=%zz", "q"); }), "not percent-encoded");
}

}  // namespace cellshare::http
