#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace saccade::config {

constexpr std::size_t file_size_limit = 4'000'000;
constexpr std::size_t value_count_limit = 200'000;
constexpr std::size_t depth_limit = 16;

// A YAML file, a flag, or the body of a request.
struct Origin {
  std::string name;
  bool is_file = false;  // Only a file has lines, ${VARIABLES} and a folder of its own.
  bool is_request = false;
};

struct Place {
  std::shared_ptr<const Origin> origin;
  int line = 0;

  // Throws UsageError, such as "cameras.yaml:14: sources[2].fps: PROBLEM".
  [[noreturn]] void refuse(std::string_view path, std::string_view problem) const;
};

// A YAML value that knows where it was written. Aliases and merge keys are already resolved.
struct Node {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  Place place;
  std::string text;  // A scalar's.
  std::vector<Node> children;
  std::string key;  // In the map above.
  Place key_place;
  bool is_literal = false;  // In JSON, a number or a boolean rather than a string.

  // Ignoring letter case. Null when there is none.
  Node* find(std::string_view wanted);
};

// For a message about text that may be a key and its secret run together: "password...".
std::string first_word(std::string_view text);

// Throws UsageError.
Node parse_document(const std::string& text, Origin origin);

}  // namespace saccade::config
