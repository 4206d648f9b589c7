#include "node/agent/gpus/xid_memo.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace cellshare::agent {

XidMemo::XidMemo(const HostPaths& paths, std::vector<std::uint64_t> fatal)
    : fatal_(std::move(fatal)), memo_(paths, "xids") {
  for (const auto line : lines(memo_.text())) {
    const auto words = tokens(line);
    const auto xid = words.size() >= 2 ? parse_integer(words[1]) : std::nullopt;
    if (xid && std::ranges::count(fatal_, static_cast<std::uint64_t>(*xid)) > 0)
      entries_[std::string(words[0])] = {static_cast<std::uint64_t>(*xid), words.size() > 2};
  }
}

void XidMemo::note(const std::string& uuid, std::uint64_t xid) {
  if (std::ranges::count(fatal_, xid) > 0 && entries_.try_emplace(uuid, Entry{xid}).second) save();
}

std::optional<std::uint64_t> XidMemo::of(const std::string& uuid) const {
  const auto found = entries_.find(uuid);
  return found == entries_.end() ? std::nullopt : std::optional(found->second.xid);
}

void XidMemo::mark_released() {
  for (auto& [uuid, entry] : entries_) entry.released = true;
  save();
}

void XidMemo::review(const std::string& uuid, std::optional<bool> needs_reset) {
  const auto found = entries_.find(uuid);
  if (found == entries_.end() || needs_reset.value_or(!found->second.released)) return;
  entries_.erase(found);
  save();
}

void XidMemo::clear() {
  entries_.clear();
  save();
}

void XidMemo::save() {
  std::string text;
  for (const auto& [uuid, entry] : entries_)
    text += fmt::format("{} {}{}\n", uuid, entry.xid, entry.released ? " released" : "");
  memo_.keep(text);
}

}  // namespace cellshare::agent
