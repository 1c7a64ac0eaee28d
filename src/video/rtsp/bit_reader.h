#pragma once

#include <cstdint>
#include <string_view>

namespace saccade::video {

// Reads the fields of an H.264 or HEVC NAL unit. Past its end, all bits are 0.
class BitReader {
 public:
  explicit BitReader(std::string_view bytes) : rest_(bytes) {}

  // False once it has passed the end, or met a value out of range.
  bool is_sound() const { return is_sound_; }

  bool flag() {
    if (bits_left_ == 0) {
      load();
    }
    return (byte_ >> --bits_left_ & 1U) != 0;
  }

  // The last 32 of that many.
  std::uint32_t bits(int count) {
    std::uint32_t value = 0;
    for (; count > 0; --count) {
      value = value << 1U | (flag() ? 1U : 0U);
    }
    return value;
  }

  // An unsigned exponential Golomb code. One above the limit reads as 0.
  int number(int most = 1 << 30) {
    int zeros = 0;
    while (zeros < 31 && !flag()) {
      ++zeros;
    }
    const std::uint32_t value = (1U << zeros) - 1 + bits(zeros);
    is_sound_ = is_sound_ && value <= static_cast<std::uint32_t>(most);
    return is_sound_ ? static_cast<int>(value) : 0;
  }

  int signed_number() {
    const int code = number();
    return code % 2 == 1 ? (code + 1) / 2 : -code / 2;
  }

  // Of either kind.
  void skip_numbers(int count) {
    for (; count > 0; --count) {
      number();
    }
  }

 private:
  // The encoder puts a 3 after two zeros, so that no start code appears.
  void load() {
    if (zeros_ >= 2 && rest_.starts_with('\3')) {
      rest_.remove_prefix(1);
      zeros_ = 0;
    }
    is_sound_ = is_sound_ && !rest_.empty();
    byte_ = rest_.empty() ? 0 : static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(rest_.empty() ? 0 : 1);
    zeros_ = byte_ == 0 ? zeros_ + 1 : 0;
    bits_left_ = 8;
  }

  std::string_view rest_;
  unsigned byte_ = 0;
  unsigned bits_left_ = 0;
  int zeros_ = 0;
  bool is_sound_ = true;
};

}  // namespace saccade::video
