#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/state/ledger.hpp"

namespace cellshare {

// The sets of nodes where a gang may go: each node, each cell above nodes, and the cluster. A level
// keeps only those within one cell of that type, or with one value of that node label.
std::vector<NodeSet> domains_within(const Ledger& ledger, std::string_view level);

// The cell types that a level may name.
std::vector<std::string> cell_levels(const Ledger& ledger);

}  // namespace cellshare
