#pragma once

#include <string>

namespace cellshare::http {

// What is wrong with a client's PEM texts; empty if nothing is. Those that are empty are not used.
std::string pem_problem(const std::string& authorities, const std::string& certificate,
                        const std::string& key);

}  // namespace cellshare::http
