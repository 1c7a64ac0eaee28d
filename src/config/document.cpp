#include "config/document.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/secrets/passwords.h"
#include "base/text.h"
#include "config/schema.h"

namespace saccade::config {
namespace {

using Kind = Node::Kind;

// yaml-cpp's own tree keeps duplicate keys silently, and lets an alias contain itself.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::shared_ptr<const Origin> origin, const std::vector<std::string>& lines)
      : origin_(std::move(origin)), lines_(lines) {
    root_.place = {origin_, 1};
  }

  Node take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (anchor != YAML::NullAnchor) {
      place(mark).refuse("", "put a value that starts with & in quotes");
    }
    add({.kind = Kind::null, .place = place(mark)}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    // The tag is not shown: it is most likely a password.
    if (tag.size() > 1 && (tag.starts_with('!') || value.empty())) {
      place(mark).refuse("", "put a value that starts with ! in quotes");
    }
    refuse_stray_password(mark, value, tag != "?");
    add({.kind = Kind::scalar, .place = place(mark), .text = value}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) {
      place(mark).refuse("", "an alias cannot refer to the value that holds it");
    }
    count(anchors_.at(anchor), open_.size(), place(mark));
    attach(anchors_.at(anchor));
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open({.kind = Kind::list, .place = place(mark)}, anchor);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open({.kind = Kind::map, .place = place(mark)}, anchor);
  }

  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Node node;
    YAML::anchor_t anchor = YAML::NullAnchor;
  };

  Place place(const YAML::Mark& mark) const { return {origin_, mark.line + 1}; }

  // The key whose value is being read, so many levels up. Empty in a list, and while reading a key.
  std::string key_above(std::size_t levels) const {
    const Node* map = levels < open_.size() ? &open_[open_.size() - 1 - levels].node : nullptr;
    const bool has_key = map != nullptr && map->kind == Kind::map && map->children.size() % 2 == 1;
    return has_key ? lower_case(map->children.back().text) : "";
  }

  // YAML takes a password's line that lacks its space, or is indented too far, for a key, a source,
  // a tag or the rest of the value above. Each of those would be shown.
  void refuse_stray_password(const YAML::Mark& mark, std::string_view text, bool is_quoted) const {
    const std::string key = key_above(0);
    const std::string section = key_above(1);
    if (is_secret_key(key) || section == "headers" || section == "properties") {
      return;
    }
    if (section == "tags" && key.empty() && !is_quoted && is_password_word(text)) {
      place(mark).refuse("tags", "a tag is shown in every record; indent the password as `url` is");
    }
    text.remove_prefix(key.empty() ? 0 : std::min(text.find_first_of(" \n"), text.size()));
    const std::optional<SecretKey> found = find_secret_key(text, " \n", ":= ");
    if (!found) {
      return;
    }
    const bool has_sign = text[found->value - 1] != ' ';
    const bool is_password = is_password_word(found->word);
    const bool on_first_line = std::cmp_less(mark.line, lines_.size()) &&
                               lines_[mark.line].find(found->word, mark.column) != text.npos;
    constexpr std::string_view advice =
        "write `password: VALUE`, with a colon and a space, and indent it as the keys beside it";
    if (!on_first_line && (has_sign || (is_password && !is_quoted))) {
      place(mark).refuse("", fmt::format("a later line is read as a part of this value; {}",
                                         is_quoted ? "close its quotes" : advice));
    }
    if (!is_quoted && has_sign && is_password) {
      place(mark).refuse("", fmt::format("{}; put text that is no password in quotes", advice));
    }
  }

  // Every copy that an alias makes counts, or a few lines could fill the memory.
  void count(const Node& node, std::size_t depth, const Place& where) {
    bytes_ += node.text.size() + node.key.size();
    if (++values_ > value_count_limit || bytes_ > 4 * file_size_limit) {
      where.refuse("", fmt::format("too large: the limit is {} values and {}, counting what "
                                   "aliases repeat",
                                   value_count_limit, format_bytes(4 * file_size_limit)));
    }
    if (depth > depth_limit) {
      where.refuse("", fmt::format("nested more than {} deep", depth_limit));
    }
    for (const Node& child : node.children) {
      count(child, depth + 1, where);
    }
  }

  void open(Node node, YAML::anchor_t anchor) {
    count(node, open_.size(), node.place);
    open_.push_back({std::move(node), anchor});
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    if (closed.node.kind == Kind::map) {
      pair_up(closed.node);
    }
    remember(closed.node, closed.anchor);
    attach(std::move(closed.node));
  }

  void add(Node node, YAML::anchor_t anchor) {
    count(node, open_.size(), node.place);
    remember(node, anchor);
    attach(std::move(node));
  }

  void remember(const Node& node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      count(node, 0, node.place);
      anchors_[anchor] = node;
    }
  }

  void attach(Node node) {
    if (!open_.empty()) {
      open_.back().node.children.push_back(std::move(node));
    } else if (root_.kind == Kind::null) {
      root_ = std::move(node);
    } else if (node.kind != Kind::null) {
      node.place.refuse("", "a second YAML document starts here; a config has one");
    }
  }

  // Inside { }, a comma ends the secret, and so does a line's end. What follows would be shown as
  // an unknown key.
  static void refuse_rest_of_secret(const Node& map, const Node& key, const Node& value) {
    if (value.kind != Kind::null || map.children.empty()) {
      return;
    }
    const Node& before = map.children.back();
    const std::string name = lower_case(before.key);
    const bool after_comma = before.kind == Kind::scalar && before.place.line == key.place.line;
    if (((name == "url" && after_comma) ||
         (is_secret_key(name) && (after_comma || before.kind == Kind::null))) &&
        std::ranges::none_of(known_keys(), [&](const std::string& known) {
          const std::string step = "." + lower_case(key.text);
          return known.ends_with(step) || known.find(step + ".") != known.npos ||
                 known.find(step + "[") != known.npos;
        })) {
      key.place.refuse(before.key, after_comma ? "put a value that holds a comma in quotes"
                                               : "put its value after its colon, on the same line");
    }
  }

  // A map's children arrive as key, value, key, value.
  static void pair_up(Node& map) {
    std::vector<Node> parts = std::exchange(map.children, {});
    std::map<std::string, int> lines;
    std::vector<Node> merged;
    for (std::size_t index = 0; index + 1 < parts.size(); index += 2) {
      const Node& key = parts[index];
      Node& value = parts[index + 1];
      if (key.kind != Kind::scalar) {
        key.place.refuse("", "expected a word as a key");
      }
      refuse_rest_of_secret(map, key, value);
      if (!lines.emplace(lower_case(key.text), key.place.line).second) {
        key.place.refuse(key.text, fmt::format("duplicate key; the first is on line {}",
                                               lines.at(lower_case(key.text))));
      }
      value.key = key.text;
      value.key_place = key.place;
      if (value.kind == Kind::null) {
        value.place = key.place;
      }
      (key.text == "<<" ? merged : map.children).push_back(std::move(value));
    }
    for (Node& source : merged) {
      merge(map, source, lines);
    }
  }

  static void merge(Node& map, Node& source, std::map<std::string, int>& lines) {
    if (source.kind != Kind::map && source.kind != Kind::list) {
      source.place.refuse("<<", "expected a map to merge");
    }
    for (Node& child : source.children) {
      if (source.kind == Kind::list) {
        merge(map, child, lines);
      } else if (lines.emplace(lower_case(child.key), child.key_place.line).second) {
        map.children.push_back(std::move(child));
      }
    }
  }

  std::shared_ptr<const Origin> origin_;
  const std::vector<std::string>& lines_;
  Node root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

std::string hint_for(std::string_view line) {
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != line.npos) {
    return "; indent with spaces, not tabs";
  }
  if (line.find("\u00A0") != line.npos) {
    return "; replace the no-break space here with a plain one";
  }
  if (line.starts_with("```")) {
    return "; remove the lines of backticks";
  }
  if (line.find("${") != line.npos) {
    return "; inside { } or [ ], put \"${NAME}\" in quotes";
  }
  if (find_secret_key(line, " {,", ":=")) {
    return "; write a secret as KEY: 'VALUE', with a space after the colon";
  }
  return "";
}

}  // namespace

Node parse_document(const std::string& text, Origin origin) {
  // A stray comma makes yaml-cpp give empty documents for ever.
  constexpr int document_limit = 8;
  const auto shared = std::make_shared<const Origin>(std::move(origin));
  const std::vector<std::string> lines = split_lines(text);
  std::istringstream stream(join(lines, "\n") + "\n");
  TreeBuilder builder(shared, lines);
  try {
    YAML::Parser parser(stream);
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == document_limit) {
        Place{shared, 1}.refuse("", "not valid YAML: expected one document of keys and values");
      }
    }
  } catch (const YAML::Exception& error) {
    const auto index = static_cast<std::size_t>(std::max(error.mark.line, 0));
    std::string hint = index < lines.size() ? hint_for(lines[index]) : "";
    // The parser often notices a fault only on the next line.
    if (hint.empty() && index > 0 && index <= lines.size()) {
      hint = hint_for(lines[index - 1]);
    }
    // After a colon the library quotes the text, which may be a password.
    const std::string cause = error.msg.substr(0, error.msg.find(": "));
    Place{shared, static_cast<int>(index) + 1}.refuse("", "not valid YAML: " + cause + hint);
  }
  return builder.take_root();
}

}  // namespace saccade::config
