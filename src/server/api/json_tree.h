#pragma once

#include <string>
#include <string_view>

#include "config/document.h"

// JSON as the tree that the config's readers take.
namespace saccade::server {

struct JsonLimits {
  std::size_t values = 50'000;
  std::size_t depth = 8;
};

// Messages start with the origin, and quote no value. Throws UsageError.
config::Node parse_json(std::string_view text, const std::string& origin, JsonLimits limits = {});

// A number keeps its spelling, unlike in the library's tree: as a name or a tag, 1.10 is not 1.1.
void append_json(std::string& out, const config::Node& node);

// By its exact key. Null when there is none.
const config::Node* find_member(const config::Node& map, std::string_view key);

// Empty unless that member is a scalar.
std::string member_text(const config::Node& map, std::string_view key);

void set_member(config::Node& map, const std::string& key, config::Node value);
void set_member(config::Node& map, const std::string& key, std::string text);
void erase_member(config::Node& map, std::string_view key);

// As RFC 7386 has it: maps are merged, null removes, and anything else replaces.
void merge_patch(config::Node& target, const config::Node& patch);

}  // namespace saccade::server
