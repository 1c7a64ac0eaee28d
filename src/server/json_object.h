#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "base/json.h"

namespace saccade::server {

// Appends a JSON object to a string, and closes it when it goes.
class JsonObject {
 public:
  explicit JsonObject(std::string& out) : out_(out) { out_ += '{'; }
  ~JsonObject() { out_ += '}'; }
  JsonObject(const JsonObject&) = delete;
  JsonObject& operator=(const JsonObject&) = delete;

  // For the caller to append the value to.
  std::string& key(std::string_view name) {
    append_separator(out_);
    append_string(out_, name);
    return out_ += ':';
  }

  void text(std::string_view name, std::string_view value) { append_string(key(name), value); }

  void flag(std::string_view name, bool value) { key(name) += value ? "true" : "false"; }

  void number(std::string_view name, double value, int decimals = 3) {
    append_number(key(name), value, decimals);
  }

  void count(std::string_view name, std::integral auto value) {
    append_integer(key(name), static_cast<std::int64_t>(value));
  }

  JsonObject object(std::string_view name) { return JsonObject(key(name)); }

  // `append` takes the string and an item.
  void list(std::string_view name, const auto& items, auto append) {
    append_list(key(name), items, append);
  }

  static void append_list(std::string& out, const auto& items, auto append) {
    out += '[';
    for (const auto& item : items) {
      append_separator(out);
      append(out, item);
    }
    out += ']';
  }

 private:
  std::string& out_;
};

}  // namespace saccade::server
