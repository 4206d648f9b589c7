#pragma once

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// place_before_later, with the search's displacement. Where a quota or a limit is in the way, the
// pods that are under it go too, wherever they run: the lowest and youngest, and no more than
// needed.
Plan place_within_allowance(Statement& statement, const State& state, const Unit& unit,
                            const Search& search);

// Keeps the statement's seats for the unit, and has the displaced pods evicted. With none, it needs
// only what was offered to a later pod. `of_equals` is the motive where priority is not.
void nominate(Cycle& cycle, Statement& statement, const Unit& unit, NodeSet domain,
              effect::Motive of_equals);

}  // namespace cellshare
