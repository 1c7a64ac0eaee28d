#include "base/config_value.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "base/secrets/passwords.h"
#include "base/secrets/secrets.h"
#include "base/text.h"

namespace saccade::config {
namespace {

using Kind = Node::Kind;

constexpr std::string_view name_letters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

// As written, so a variable's value, which may be secret, is never shown.
std::string describe(const Node& node) {
  constexpr std::size_t longest = 80;
  switch (node.kind) {
    case Kind::null:
      return "nothing";
    case Kind::list:
      return "a list";
    case Kind::map:
      return "keys and values";
    case Kind::scalar:
      break;
  }
  if (node.text.empty()) {
    return "empty text";
  }
  return is_secret_key(node.key) ? "text"
                                 : printable(without_password(node.text)).substr(0, longest);
}

// Text in the place of a section is most likely a line of it that lacks its colon or space.
[[noreturn]] void refuse_shape(const Value& value, std::string_view expected) {
  Node shown = value.node();
  shown.text = is_url(shown.text) ? shown.text : first_word(shown.text);
  Value(shown, value.path()).mismatch(expected);
}

bool is_present(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::exists(path, absent);
}

}  // namespace

void Place::refuse(std::string_view path, std::string_view problem) const {
  const std::string where =
      origin->is_file ? fmt::format("{}:{}", origin->name, line) : origin->name;
  throw UsageError(fmt::format("{}: {}{}{}", where,
                               printable(without_password(path).substr(0, 200)),
                               path.empty() ? "" : ": ", problem));
}

Node* Node::find(std::string_view wanted) {
  for (Node& child : children) {
    if (lower_case(child.key) == lower_case(wanted)) {
      return &child;
    }
  }
  return nullptr;
}

std::string first_word(std::string_view text) {
  const auto is_in_word = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("_-./[]").find(letter) != std::string_view::npos;
  };
  std::size_t end = std::ranges::find_if_not(text, is_in_word) - text.begin();
  const std::string lowered = lower_case(text);
  for (const std::string_view ending : {"sword", "token"}) {
    if (const std::size_t at = lowered.find(ending); at != text.npos) {
      end = std::min(end, at + ending.size());
    }
  }
  return std::string(text.substr(0, end)) + (end < text.size() ? "..." : "");
}

std::string Value::text(std::string_view expected) const {
  std::string content = is_scalar() ? expanded() : "";
  if (content.empty() || content.find('\0') != content.npos) {
    mismatch(expected);
  }
  return content;
}

std::filesystem::path Value::file_path() const {
  const std::string given = text("a path");
  std::filesystem::path path = resolve(given);
  if (starts_like_url(given) && without_password(given) != given && !is_present(path)) {
    refuse("expected a file's path, got a URL");
  }
  return path;
}

Value::Location Value::location() const {
  std::string given = text("a path");
  if (is_url(given)) {
    return {given, given};
  }
  // A request's path is looked for elsewhere, and is refused unseen when it is not there.
  if (std::string shown = without_password(given);
      shown != given && !node_->place.origin->is_request && !is_present(resolve(given))) {
    given = std::move(shown);
  }
  return {given, resolve(given)};
}

std::filesystem::path Value::resolve(const std::string& given) const {
  const Origin& origin = *node_->place.origin;
  const char* home = std::getenv("HOME");
  if (home != nullptr && !origin.is_request && given.starts_with("~/")) {
    return std::filesystem::path(home) / given.substr(2);
  }
  // A config that comes through a pipe is in no folder.
  if (!origin.is_file || origin.name.starts_with("/dev/fd/") || origin.name == "/dev/stdin") {
    return given;
  }
  return std::filesystem::path(origin.name).parent_path() / given;
}

bool Value::boolean() const {
  constexpr std::string_view expected = "true or false";
  const std::string given = word(expected);
  if (given == "true" || given == "yes" || given == "on" || given == "1") {
    return true;
  }
  if (given != "false" && given != "no" && given != "off" && given != "0") {
    mismatch(expected);
  }
  return false;
}

double Value::number(double least, double most, std::string_view expected) const {
  const std::string given = word(expected);
  const char* end = given.data() + given.size();
  double value = 0;
  const auto [stop, fault] = std::from_chars(given.data() + (given[0] == '+' ? 1 : 0), end, value);
  const bool in_range = value >= least && value <= most;
  if (stop != end || fault != std::errc() || !in_range) {
    mismatch(expected);
  }
  return value;
}

std::int64_t Value::integer(std::int64_t least, std::int64_t most,
                            std::string_view expected) const {
  const double value = number(static_cast<double>(least), static_cast<double>(most), expected);
  if (value != std::floor(value)) {
    mismatch(expected);
  }
  return static_cast<std::int64_t>(value);
}

int Value::size_or_auto(int most) const {
  const std::string expected = fmt::format("auto or a whole number from 1 to {}", most);
  return word(expected) == "auto" ? 0 : static_cast<int>(integer(1, most, expected));
}

std::vector<Value> Value::items() const {
  if (node_->kind != Kind::list) {
    refuse_shape(*this, "a list");
  }
  std::vector<Value> found;
  found.reserve(node_->children.size());
  for (const Node& child : node_->children) {
    found.emplace_back(child, fmt::format("{}[{}]", path_, found.size()));
  }
  return found;
}

std::vector<Value> Value::members() const {
  if (node_->kind != Kind::map) {
    refuse_shape(*this, "keys and values");
  }
  std::vector<Value> found;
  found.reserve(node_->children.size());
  for (const Node& child : node_->children) {
    found.emplace_back(child, path_.empty() ? child.key : path_ + "." + child.key);
  }
  return found;
}

void Value::refuse(std::string_view problem) const {
  // A flag other than --set says by itself which key is meant.
  const std::string& origin = node_->place.origin->name;
  const bool is_flag = !node_->place.origin->is_file && !node_->place.origin->is_request;
  node_->place.refuse(is_flag && origin != "--set" ? "" : path_, problem);
}

void Value::mismatch(std::string_view expected) const {
  refuse(fmt::format("expected {}, got {}", expected, describe(*node_)));
}

std::string Value::word(std::string_view expected) const {
  return lower_case(trim(text(expected)));
}

std::size_t Value::index_among(const std::vector<std::string>& words) const {
  std::string expected = join(std::span(words).first(words.size() - 1), ", ");
  expected += (words.size() > 1 ? " or " : "") + words.back();
  const auto found = std::find(words.begin(), words.end(), word(expected));
  if (found == words.end()) {
    mismatch(expected);
  }
  return found - words.begin();
}

std::string Value::expanded() const {
  std::string_view rest = node_->text;
  std::string content;
  while (node_->place.origin->is_file && rest.find("${") != rest.npos) {
    const std::size_t start = rest.find("${");
    const std::size_t end = rest.find('}', start);
    content += rest.substr(0, start);
    if (start > 0 && rest[start - 1] == '$') {
      content += '{';
      rest.remove_prefix(start + 2);
      continue;
    }
    if (end == rest.npos) {
      refuse("a ${ has no closing }; write $${ for the characters themselves");
    }
    const std::string name(rest.substr(start + 2, end - start - 2));
    const char* value = std::getenv(name.c_str());
    if (value == nullptr) {
      // Then it may be a part of a password, and no name.
      if (name.find_first_not_of(name_letters) != name.npos ||
          (is_secret_key(node_->key) && name.size() + 3 != node_->text.size())) {
        refuse(
            "a ${ in it names no environment variable that is set; write $${ for the characters "
            "themselves");
      }
      refuse(fmt::format("the environment variable {} is not set", printable(name)));
    }
    content += value;
    rest.remove_prefix(end + 1);
  }
  return content.append(rest);
}

}  // namespace saccade::config
