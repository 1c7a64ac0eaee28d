#pragma once

#include <memory>
#include <string>
#include <string_view>

// Keeps passwords and tokens out of logs, records, metrics and replies.
namespace saccade {

// Whether it starts with a scheme and "://".
bool is_url(std::string_view text);

// A URL, or a message that ends in one, without its user, its password and the values of query
// parameters that look secret. Text with no URL is left as it is.
std::string without_credentials(std::string_view text);

// While it or a copy lives, redact() hides this text, also where it is percent-encoded.
class Secret {
 public:
  Secret() = default;
  explicit Secret(std::string text);

  const std::string& reveal() const;
  bool empty() const { return reveal().empty(); }

  friend bool operator==(const Secret& one, const Secret& other) {
    return one.reveal() == other.reveal();
  }

 private:
  std::shared_ptr<const std::string> text_;
};

// For text that comes from a library or a peer: hides every living Secret, the credentials of any
// URL, and Authorization headers. Safe on any thread.
std::string redact(std::string_view text);

}  // namespace saccade
