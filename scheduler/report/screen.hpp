#pragma once

#include <string>
#include <string_view>

namespace cellshare {

// Text for a terminal. Names from the cluster cannot send it commands.
class Screen {
 public:
  // The values are ANSI's.
  enum class Ink {
    kPlain = 0,
    kBold = 1,
    kFaint = 2,
    kRed = 31,
    kGreen = 32,
    kYellow = 33,
    kCyan = 36
  };

  explicit Screen(bool colour) : colour_(colour) {}

  Screen& add(std::string_view text, Ink ink = Ink::kPlain) {
    const bool inked = colour_ && ink != Ink::kPlain && !text.empty();
    if (inked) text_ += "\x1b[" + std::to_string(static_cast<int>(ink)) + 'm';
    unsigned char last = 0;
    for (const unsigned char byte : text) {
      const bool high_control = last == 0xC2 && byte < 0xA0;
      if (high_control) text_.pop_back();
      text_ += byte < ' ' || byte == 0x7F || high_control ? ' ' : static_cast<char>(byte);
      last = byte;
    }
    if (inked) text_ += "\x1b[0m";
    return *this;
  }
  void line(std::string_view text = {}, Ink ink = Ink::kPlain) {
    add(text, ink);
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_ += '\n';
  }

  const std::string& text() const { return text_; }

 private:
  bool colour_;
  std::string text_;
};

}  // namespace cellshare
