#include "base/secrets/secret_registry.h"

#include <openssl/evp.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <mutex>
#include <vector>

namespace saccade {
namespace {

constexpr std::string_view base64_digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr std::size_t shortest_word = 4;
constexpr std::size_t shortest_distinct = 8;
constexpr std::size_t longest_word = 15;

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::size_t> holders;
};

Registry& registry() {
  // Never destroyed, since a static Secret or a late log line may outlive any other static.
  static auto* const instance = new Registry;
  return *instance;
}

class Registration {
 public:
  explicit Registration(std::string text) {
    const std::lock_guard lock(registry().mutex);
    entry_ = registry().holders.try_emplace(std::move(text), 0).first;
    ++entry_->second;
  }
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;

  ~Registration() {
    const std::lock_guard lock(registry().mutex);
    if (--entry_->second == 0) {
      registry().holders.erase(entry_);
    }
  }

  const std::string& text() const { return entry_->first; }

 private:
  std::map<std::string, std::size_t>::iterator entry_;
};

bool is_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

bool is_alphanumeric(char letter) {
  return is_letter(letter) || (letter >= '0' && letter <= '9');
}

bool gives_away(std::string_view secret, char before, char after, Author author) {
  if (before == ':' && after == '@') {
    return true;
  }
  if (secret.size() >= shortest_distinct) {
    return author == Author::foreign || secret.size() > longest_word ||
           !std::all_of(secret.begin(), secret.end(), is_letter);
  }
  return author == Author::foreign && secret.size() >= shortest_word && !is_alphanumeric(before) &&
         !is_alphanumeric(after);
}

// One way to read a text. Byte i came from the text's bytes starts[i] up to starts[i + 1].
struct Reading {
  std::string bytes;
  std::vector<std::size_t> starts;
};

enum class Encoding { none, percent, form };

Reading read_as(Encoding encoding, std::string_view text) {
  Reading reading;
  for (std::size_t index = 0; index < text.size(); ++index) {
    reading.starts.push_back(index);
    const char* const digits = text.data() + index + 1;
    unsigned char code = 0;
    if (encoding != Encoding::none && text[index] == '%' && index + 2 < text.size() &&
        std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2) {
      reading.bytes += static_cast<char>(code);
      index += 2;
    } else {
      reading.bytes += encoding == Encoding::form && text[index] == '+' ? ' ' : text[index];
    }
  }
  reading.starts.push_back(text.size());
  return reading;
}

// OpenSSL takes only whole groups of four digits.
std::string decode_base64(std::string_view digits) {
  const std::string groups = std::string(digits).append("AAA", (4 - digits.size() % 4) % 4);
  std::string bytes(groups.size(), '\0');
  EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                  reinterpret_cast<const unsigned char*>(groups.data()),
                  static_cast<int>(groups.size()));
  bytes.resize(digits.size() * 3 / 4);
  return bytes;
}

// Which of a text's bytes to hide. Secrets may overlap, so none is replaced until all are found.
class Marks {
 public:
  Marks(std::string_view text, Author author) : text_(text), author_(author), hidden_(text.size()) {
    readings_.push_back(read_as(Encoding::none, text));
    if (text.find_first_of("%+") != text.npos) {
      readings_.push_back(read_as(Encoding::percent, text));
      readings_.push_back(read_as(Encoding::form, text));
    }
    find_base64();
  }

  void add(std::string_view secret) {
    for (const Reading& reading : readings_) {
      add_from(reading, secret);
    }
    for (const Encoded& run : base64_) {
      const std::string_view bytes = run.bytes;
      const bool is_password = bytes.size() > secret.size() && bytes.ends_with(secret) &&
                               bytes[bytes.size() - secret.size() - 1] == ':';
      if ((is_password && bytes.size() >= shortest_word) ||
          (secret.size() >= shortest_word && bytes.find(secret) != bytes.npos)) {
        hide(run.start, run.end);
      }
    }
  }

  std::string masked() const {
    std::string shown;
    for (std::size_t index = 0; index < text_.size(); ++index) {
      if (!hidden_[index]) {
        shown += text_[index];
      } else if (index == 0 || !hidden_[index - 1]) {
        shown += secret_mask;
      }
    }
    return shown;
  }

 private:
  struct Encoded {
    std::size_t start = 0;
    std::size_t end = 0;
    std::string bytes;
  };

  void find_base64() {
    for (std::size_t start = text_.find_first_of(base64_digits); start != text_.npos;) {
      const std::size_t end = std::min(text_.find_first_not_of(base64_digits, start), text_.size());
      const std::size_t padded = std::min(text_.find_first_not_of('=', end), text_.size());
      base64_.push_back({start, padded, decode_base64(text_.substr(start, end - start))});
      start = text_.find_first_of(base64_digits, end);
    }
  }

  void add_from(const Reading& reading, std::string_view secret) {
    const std::string& bytes = reading.bytes;
    for (std::size_t at = bytes.find(secret); at != bytes.npos; at = bytes.find(secret, at + 1)) {
      const std::size_t end = at + secret.size();
      if (gives_away(secret, at == 0 ? '\0' : bytes[at - 1], bytes[end], author_)) {
        hide(reading.starts[at], reading.starts[end]);
      }
    }
  }

  void hide(std::size_t start, std::size_t end) {
    std::fill(hidden_.begin() + start, hidden_.begin() + end, true);
  }

  std::string_view text_;
  Author author_;
  std::vector<bool> hidden_;
  std::vector<Reading> readings_;
  std::vector<Encoded> base64_;
};

}  // namespace

std::shared_ptr<const std::string> register_secret(std::string text) {
  const auto registration = std::make_shared<const Registration>(std::move(text));
  return {registration, &registration->text()};
}

std::string mask_secrets(std::string_view text, Author author) {
  Marks marks(text, author);
  const std::lock_guard lock(registry().mutex);
  for (const auto& [secret, holders] : registry().holders) {
    if (!secret.empty()) {
      marks.add(secret);
    }
  }
  return marks.masked();
}

}  // namespace saccade
