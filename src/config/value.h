#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/document.h"

namespace saccade::config {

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

  std::vector<Value> items() const;
  std::vector<Value> members() const;

  [[noreturn]] void refuse(std::string_view problem) const;
  [[noreturn]] void mismatch(std::string_view expected) const;

 private:
  std::filesystem::path resolve(const std::string& given) const;
  std::string word(std::string_view expected) const;
  std::size_t index_among(const std::vector<std::string>& words) const;

  const Node* node_;
  std::string path_;
};

}  // namespace saccade::config
