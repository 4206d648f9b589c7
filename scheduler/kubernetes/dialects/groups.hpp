#pragma once

#include <span>

#include "base/json.hpp"
#include "scheduler/engine/events.hpp"

namespace cellshare {

// A kind of object that gives gangs their size.
struct GroupType {
  GroupKind id;
  std::string_view api_version;
  std::string_view kind;
  std::string_view resource;
  GroupSize (*read_size)(JsonView object);

  std::string api_root() const;
  // The key is also the name of its gang, or begins the names of its gangs.
  GroupRef ref(std::string_view ns, std::string_view name, std::string_view uid = "") const;
  event::GroupChanged read(JsonView object) const;
};

std::span<const GroupType> group_types();
const GroupType& group_type(GroupKind id);
// Of an object or an owner reference; null for any other type.
const GroupType* group_type_of(JsonView typed);

}  // namespace cellshare
