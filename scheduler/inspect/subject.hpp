#pragma once

#include <string>
#include <vector>

#include "scheduler/inspect/remote.hpp"

namespace cellshare {

// The pods that a user names: POD, NAMESPACE/POD, or KIND/NAME as for kubectl. They are of one
// namespace, and those without a node come first. It needs no right but to read that namespace's
// pods. Throws InputError if there is none.
std::vector<Document> find_pods(Remote& remote, const std::string& ns, const std::string& typed);

}  // namespace cellshare
