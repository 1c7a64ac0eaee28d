#include "config/override.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "base/secrets/secrets.h"
#include "base/text.h"

namespace saccade::config {
namespace {

using Kind = Node::Kind;

std::vector<std::string> split_key(std::string_view key) {
  std::vector<std::string> steps;
  while (!key.empty()) {
    const std::size_t end = std::min(key.find_first_of(".[]"), key.size());
    if (end > 0) {
      steps.emplace_back(key.substr(0, end));
    }
    key.remove_prefix(std::min(end + 1, key.size()));
  }
  return steps;
}

// Makes the child when it is missing: a new key, or an item at a list's end.
Node& descend(Node& node, const std::string& step, const Override& change, const Place& place) {
  std::size_t index = 0;
  const char* end = step.data() + step.size();
  const auto [stop, fault] = std::from_chars(step.data(), end, index);
  const bool is_index = stop == end && fault == std::errc();
  if (node.kind == Kind::null || node.kind == Kind::scalar) {
    node.kind = is_index ? Kind::list : Kind::map;
    node.place = place;
  }
  if (node.kind == Kind::map) {
    Node* child = node.find(step);
    return child != nullptr
               ? *child
               : node.children.emplace_back(Node{.place = place, .key = step, .key_place = place});
  }
  if (!is_index || index > node.children.size()) {
    place.refuse(change.key, fmt::format("expected an index from 0 to {}, got {}",
                                         node.children.size(), first_word(step)));
  }
  return index < node.children.size() ? node.children[index]
                                      : node.children.emplace_back(Node{.place = place});
}

}  // namespace

Override parse_assignment(const std::string& text) {
  const std::size_t sign = text.find('=');
  if (sign == text.npos || is_url(text) || split_key(trim(text.substr(0, sign))).empty()) {
    throw UsageError(fmt::format("--set: expected KEY=VALUE, such as pipeline.batch=8, got {}",
                                 is_url(text) ? without_credentials(text) : first_word(text)));
  }
  const std::string_view whole = text;
  const std::string value(trim(whole.substr(sign + 1)));
  // Anything else is plain text, so that a '#' or a ': ' in a path needs no quotes.
  const bool is_yaml = value.empty() || value == "null" || value.find_first_of("[{\"'") == 0;
  return {std::string(trim(whole.substr(0, sign))), value, "--set", is_yaml};
}

void apply_override(Node& root, const Override& change) {
  const Place place{std::make_shared<const Origin>(Origin{change.flag})};
  const std::vector<std::string> steps = split_key(change.key);
  if (steps.size() > depth_limit) {
    place.refuse(change.key, fmt::format("nested more than {} deep", depth_limit));
  }
  Node* target = &root;
  for (const std::string& step : steps) {
    target = &descend(*target, step, change, place);
  }
  Node value = change.is_yaml ? parse_document(change.value, *place.origin)
                              : Node{.kind = Kind::scalar, .place = place, .text = change.value};
  value.key = target->key;
  value.key_place = target->key_place;
  *target = std::move(value);
}

}  // namespace saccade::config
