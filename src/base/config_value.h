#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// What a config says, and how to read it. It is here so that a sink can declare its own keys.
namespace saccade::config {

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

// A node and the keys that lead to it, read as one type or another. Each reader throws UsageError
// with the place, what was expected and what is there.
class Value {
 public:
  Value(const Node& node, std::string path) : node_(&node), path_(std::move(path)) {}

  const Node& node() const { return *node_; }
  const std::string& path() const { return path_; }
  bool is_null() const { return node_->kind == Node::Kind::null; }
  bool is_scalar() const { return node_->kind == Node::Kind::scalar; }

  // With each ${VARIABLE} replaced.
  std::string text(std::string_view expected = "text") const;

  // As text(), for a scalar that may be empty, or must not be shown in a message.
  std::string expanded() const;

  // Relative to the file that it is written in.
  std::filesystem::path file_path() const;

  // A URL, or a path as file_path() gives it. A mistyped URL is a path without its password.
  struct Location {
    std::string written;
    std::string resolved;
  };
  Location location() const;

  bool boolean() const;
  double number(double least, double most, std::string_view expected) const;
  std::int64_t integer(std::int64_t least, std::int64_t most, std::string_view expected) const;

  // 0 for `auto`.
  int size_or_auto(int most) const;

  // In any letter case.
  template <typename Choice>
  Choice choice(std::initializer_list<std::pair<const char*, Choice>> choices) const {
    std::vector<std::string> words;
    for (const auto& [word, meaning] : choices) {
      words.emplace_back(word);
    }
    return choices.begin()[index_among(words)].second;
  }

  // As choice(), for words that are not known until it runs.
  std::size_t index_among(const std::vector<std::string>& words) const;

  std::vector<Value> items() const;
  std::vector<Value> members() const;

  [[noreturn]] void refuse(std::string_view problem) const;
  [[noreturn]] void mismatch(std::string_view expected) const;

 private:
  std::filesystem::path resolve(const std::string& given) const;
  std::string word(std::string_view expected) const;

  const Node* node_;
  std::string path_;
};

// One key of a section.
template <typename Options>
struct Field {
  std::string key;
  void (*read)(const Value&, Options&);
};

template <typename Options>
using Fields = std::vector<Field<Options>>;

}  // namespace saccade::config
