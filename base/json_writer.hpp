#pragma once

#include <nlohmann/json.hpp>
#include <string>

// For source files alone, since nlohmann is slow to compile.
namespace cellshare {

// Keeps its keys in the order given.
using OrderedJson = nlohmann::ordered_json;

// On one line. Users' text may not be UTF-8, so bad bytes become U+FFFD.
inline std::string dump_json(const OrderedJson& value) {
  return value.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

}  // namespace cellshare
