#include "base/yaml_documents.hpp"

#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <istream>
#include <unordered_map>

namespace cellshare {
namespace {

constexpr std::size_t kMostWritten = 250'000;  // yaml-cpp takes some 500 bytes for each value
constexpr std::size_t kMostValues = 1'000'000;
constexpr std::size_t kMostTextMib = 32;
constexpr std::size_t kMostKeys = 20'000;
constexpr std::size_t kLongestKey = 1024;
constexpr const char* kSmaller = "split or shorten the file";

[[noreturn]] void refuse(int line, std::size_t limit, std::string_view what, const char* fix) {
  throw YamlTooLarge(line + 1, fmt::format("this goes past the limit of {} {}", limit, what), fix);
}

// The parser holds all that is between brackets before it reports any of it, so the marks that it
// has taken since its last report are counted too.
class Feed : public std::streambuf {
 public:
  explicit Feed(std::string_view text) : rest_(text) {}

  void reported(int line) {
    line_ = line;
    marks_ = 0;
  }

 private:
  int_type underflow() override {
    if (rest_.empty()) return traits_type::eof();
    block_ = rest_.substr(0, 4096);
    rest_.remove_prefix(block_.size());
    marks_ += std::ranges::count_if(block_, [](char each) {
      return std::string_view(",:[]{}?&*!\"'").find(each) != std::string_view::npos;
    });
    if (marks_ > 2 * kMostWritten)
      refuse(line_, 2 * kMostWritten, "commas, colons, quotes and brackets in one value", kSmaller);
    setg(block_.data(), block_.data(), block_.data() + block_.size());
    return traits_type::to_int_type(block_[0]);
  }

  std::string_view rest_;
  std::string block_;
  std::size_t marks_ = 0;
  int line_ = 0;
};

// Measures the documents as their readers will see them, with each alias written out.
class SizeCheck : public YAML::EventHandler {
 public:
  explicit SizeCheck(Feed& feed) : feed_(feed) {}

 private:
  using Mark = YAML::Mark;
  using Anchor = YAML::anchor_t;
  using Style = YAML::EmitterStyle::value;

  struct Size {
    std::size_t values = 0;
    std::size_t bytes = 0;
  };
  struct Collection {
    Anchor anchor;
    bool is_map;
    Size before;
    std::size_t items = 0;
  };

  // The parser takes what it cannot read for an empty document, again and again.
  void OnDocumentStart(const Mark& mark) override {
    if (mark.pos == last_start_) throw YAML::ParserException(mark, "a stray comma or other mark");
    last_start_ = mark.pos;
  }
  void OnDocumentEnd() override { anchored_.clear(); }
  void OnNull(const Mark& mark, Anchor anchor) override { OnScalar(mark, "", anchor, ""); }
  void OnScalar(const Mark& mark, const std::string&, Anchor anchor,
                const std::string& text) override {
    add(mark, {1, text.size()});
    if (anchor != YAML::NullAnchor) anchored_[anchor] = {1, text.size()};
  }
  void OnAlias(const Mark& mark, Anchor anchor) override {
    const auto found = anchored_.find(anchor);  // absent while the alias is inside its own anchor
    add(mark, found == anchored_.end() ? Size{kMostValues + 1} : found->second);
  }
  void OnSequenceStart(const Mark& mark, const std::string&, Anchor anchor, Style) override {
    open(mark, anchor, false);
  }
  void OnMapStart(const Mark& mark, const std::string&, Anchor anchor, Style) override {
    open(mark, anchor, true);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  void open(const Mark& mark, Anchor anchor, bool is_map) {
    const Size before = total_;
    add(mark, {1});
    open_.push_back({anchor, is_map, before});
  }

  void close() {
    const Collection& last = open_.back();
    if (last.anchor != YAML::NullAnchor) {
      anchored_[last.anchor] = {total_.values - last.before.values,
                                total_.bytes - last.before.bytes};
    }
    open_.pop_back();
  }

  void add(const Mark& mark, Size size) {
    constexpr const char* kFewerAliases = "look for an alias that repeats itself, or use fewer";
    feed_.reported(mark.line);
    total_ = {total_.values + size.values, total_.bytes + size.bytes};
    if (++written_ > kMostWritten) refuse(mark.line, kMostWritten, "keys and values", kSmaller);
    if (total_.values > kMostValues)
      refuse(mark.line, kMostValues, "values with the aliases written out", kFewerAliases);
    if (total_.bytes > kMostTextMib << 20)
      refuse(mark.line, kMostTextMib, "MiB with the aliases written out", kFewerAliases);
    if (open_.empty() || !open_.back().is_map || ++open_.back().items % 2 == 0) return;
    if (open_.back().items > 2 * kMostKeys)
      refuse(mark.line, kMostKeys, "keys in one mapping", kSmaller);
    if (size.bytes > kLongestKey) refuse(mark.line, kLongestKey, "bytes in a key", "shorten it");
  }

  Feed& feed_;
  std::vector<Collection> open_;
  std::unordered_map<Anchor, Size> anchored_;
  Size total_;
  std::size_t written_ = 0;
  int last_start_ = -1;
};

}  // namespace

std::vector<YAML::Node> yaml_documents(const std::string& text) {
  {
    Feed feed(text);
    std::istream stream(&feed);
    YAML::Parser parser(stream);
    for (SizeCheck check(feed); parser.HandleNextDocument(check);) continue;
  }
  return YAML::LoadAll(text);
}

}  // namespace cellshare
