#include "server/api/json_tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/encoding/json.h"
#include "base/text.h"

namespace saccade::server {
namespace {

using config::Node;
using Kind = Node::Kind;

// The library's own tree keeps the last of two equal keys silently, and has no limits.
class TreeBuilder : public nlohmann::json_sax<nlohmann::json> {
 public:
  TreeBuilder(config::Place place, JsonLimits limits) : place_(std::move(place)), limits_(limits) {}

  Node take_root() { return std::move(root_); }

  bool null() override { return attach(make(Kind::null)); }
  bool boolean(bool value) override { return scalar(value ? "true" : "false", true); }
  bool number_integer(std::int64_t value) override { return scalar(std::to_string(value), true); }
  bool number_unsigned(std::uint64_t value) override { return scalar(std::to_string(value), true); }
  bool number_float(double /*value*/, const std::string& text) override {
    return scalar(text, true);
  }
  bool string(std::string& text) override { return scalar(std::move(text), false); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Kind::map); }
  bool start_array(std::size_t /*size*/) override { return open(Kind::list); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& text) override {
    if (!open_.back().keys.insert(lower_case(text)).second) {
      place_.refuse(text, "duplicate key");
    }
    key_ = std::move(text);
    return true;
  }

  // The library's message quotes what it read last, which may be a password.
  bool parse_error(std::size_t position, const std::string& /*last*/,
                   const nlohmann::json::exception& /*error*/) override {
    place_.refuse("", fmt::format("not valid JSON at byte {}", position));
  }

 private:
  struct Open {
    Node node;
    std::set<std::string> keys;
  };

  Node make(Kind kind) {
    if (++values_ > limits_.values) {
      place_.refuse("", fmt::format("too large: the limit is {} values", limits_.values));
    }
    return {.kind = kind, .place = place_, .key = std::exchange(key_, {}), .key_place = place_};
  }

  bool scalar(std::string text, bool is_literal) {
    Node node = make(Kind::scalar);
    node.text = std::move(text);
    node.is_literal = is_literal;
    return attach(std::move(node));
  }

  bool open(Kind kind) {
    if (open_.size() == limits_.depth) {
      place_.refuse("", fmt::format("nested more than {} deep", limits_.depth));
    }
    open_.push_back({make(kind)});
    return true;
  }

  bool close() {
    Node closed = std::move(open_.back().node);
    open_.pop_back();
    return attach(std::move(closed));
  }

  bool attach(Node node) {
    (open_.empty() ? root_ : open_.back().node.children.emplace_back()) = std::move(node);
    return true;
  }

  const config::Place place_;
  const JsonLimits limits_;
  Node root_;
  std::vector<Open> open_;
  std::string key_;
  std::size_t values_ = 0;
};

}  // namespace

Node parse_json(std::string_view text, const std::string& origin, JsonLimits limits) {
  const config::Place place{
      std::make_shared<const config::Origin>(config::Origin{.name = origin, .is_request = true})};
  // The library takes a NUL for the end of the text, and ignores what follows.
  if (text.find('\0') != text.npos) {
    place.refuse("", "not valid JSON: it holds a NUL byte; encode it as UTF-8");
  }
  TreeBuilder builder(place, limits);
  nlohmann::json::sax_parse(text.begin(), text.end(), &builder);
  return builder.take_root();
}

void append_json(std::string& out, const Node& node) {
  if (node.kind == Kind::null) {
    out += "null";
  } else if (node.kind == Kind::scalar && node.is_literal) {
    out += node.text;
  } else if (node.kind == Kind::scalar) {
    append_string(out, node.text);
  } else {
    const bool is_map = node.kind == Kind::map;
    out += is_map ? '{' : '[';
    for (const Node& child : node.children) {
      append_separator(out);
      if (is_map) {
        append_string(out, child.key);
        out += ':';
      }
      append_json(out, child);
    }
    out += is_map ? '}' : ']';
  }
}

const Node* find_member(const Node& map, std::string_view key) {
  const auto found = std::ranges::find(map.children, key, &Node::key);
  return found == map.children.end() ? nullptr : &*found;
}

std::string member_text(const Node& map, std::string_view key) {
  const Node* member = find_member(map, key);
  return member != nullptr ? member->text : "";
}

void set_member(Node& map, const std::string& key, Node value) {
  value.key = key;
  value.key_place = map.place;
  Node* old = map.find(key);
  (old != nullptr ? *old : map.children.emplace_back()) = std::move(value);
}

void set_member(Node& map, const std::string& key, std::string text) {
  set_member(map, key, Node{.kind = Kind::scalar, .place = map.place, .text = std::move(text)});
}

void erase_member(Node& map, std::string_view key) {
  std::erase_if(map.children, [&](const Node& child) { return child.key == key; });
}

void merge_patch(Node& target, const Node& patch) {
  if (patch.kind != Kind::map) {
    target = patch;
    return;
  }
  if (target.kind != Kind::map) {
    target = {.kind = Kind::map, .place = patch.place};
  }
  // Looking among the members that were there before keeps a large patch from taking squared time.
  std::vector<Node> added;
  for (const Node& change : patch.children) {
    Node* old = target.find(change.key);
    if (change.kind != Kind::null) {
      Node& member = old != nullptr ? *old : added.emplace_back();
      merge_patch(member, change);
      member.key = change.key;
      member.key_place = change.key_place;
    } else if (old != nullptr) {
      erase_member(target, std::string(old->key));
    }
  }
  std::ranges::move(added, std::back_inserter(target.children));
}

}  // namespace saccade::server
