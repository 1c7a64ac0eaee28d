#include "server/api/source_body.h"

#include <fmt/core.h>

#include <array>

#include "config/sections.h"
#include "pipeline/sources/recording.h"
#include "server/api/allowed.h"
#include "server/api/json_tree.h"

namespace saccade::server {
namespace {

using config::Node;

constexpr std::size_t name_limit = 1024;
constexpr std::size_t url_limit = 4096;
constexpr std::array<const char*, 2> credential_keys{"username", "password"};

// Libraries disagree on where the host is when an '@' comes late, so then no two are the same.
bool same_server(const std::string& one, const std::string& other) {
  const auto server = [](const std::string& url) {
    const std::size_t end = is_url(url) ? url.find_first_of("/?#", url.find("://") + 3) : 0;
    if (url.find('@', end) != url.npos) {
      return std::string();
    }
    const std::string start = url.substr(0, end);
    const std::size_t at = start.rfind('@');
    return lower_case(
        at == start.npos ? start : start.substr(0, start.find("://") + 3) + start.substr(at + 1));
  };
  return one == other || (!server(one).empty() && server(one) == server(other));
}

void keep_credentials(const Node& stored, const Node& given, Node& result) {
  const std::string old_url = member_text(stored, "url");
  if (!old_url.empty() && member_text(result, "url") == without_credentials(old_url)) {
    set_member(result, "url", old_url);
  }
  const std::string url = member_text(result, "url");
  // The keys would beat new credentials in the URL.
  const bool has_its_own = url != old_url && url.find('@') != url.npos;
  const bool follows = same_server(old_url, url) && !has_its_own;
  for (const char* key : credential_keys) {
    if (find_member(given, key) == nullptr) {
      erase_member(result, key);
      if (const Node* old = find_member(stored, key); old != nullptr && follows) {
        set_member(result, key, *old);
      }
    }
  }
}

void check_name(const Node& settings, const std::string& name) {
  if (name.size() > name_limit) {
    settings.place.refuse("name", fmt::format("longer than the limit of {} bytes", name_limit));
  }
  if (name == "." || name == "..") {
    settings.place.refuse("name", "no URL could lead to a source named . or ..");
  }
}

void check_url(const Node& settings, const std::string& url) {
  if (url.empty()) {
    settings.place.refuse("", "a source needs a url: a camera's URL, or the path of a file");
  }
  if (url.size() > url_limit) {
    settings.place.refuse("url", fmt::format("longer than the limit of {} bytes", url_limit));
  }
  if (!is_url(url)) {
    return;
  }
  if (printable(url) != url) {
    settings.place.refuse("url", "it holds a line break or another control character");
  }
  if (url.find("://") + 3 == url.size()) {
    settings.place.refuse("url", "it has no host");
  }
}

// What comes from source_defaults is the config's own choice.
void confine_model(pipeline::SourceModel& model, const config::Config& config) {
  const pipeline::SourceModel& trusted = config.source_defaults.model;
  if (!model.path.empty() && model.path != trusted.path) {
    model.path = allowed_file("model.path", model.path, config.http);
  }
  if (!model.labels.empty() && model.labels != trusted.labels) {
    model.labels = allowed_file("model.labels", model.labels, config.http);
  }
  if (!model.name.empty() && model.name != trusted.name && model.name != config.model.name) {
    require_fetched(model.name);
  }
}

}  // namespace

Node parse_settings(std::string_view body) {
  constexpr std::string_view example =
      R"(expected a JSON object, such as {"name": "door", "url": "rtsp://camera.example/1"})";
  Node settings = parse_json(trim(body).empty() ? "null" : body, "body");
  if (settings.kind != Node::Kind::map) {
    settings.place.refuse("", example);
  }
  for (Node& member : settings.children) {
    member.key = lower_case(member.key);
  }
  return settings;
}

std::string public_name(std::string_view given) {
  return without_credentials(given);
}

pipeline::SourceOptions read_settings(const Node& settings, const config::Config& config) {
  pipeline::SourceOptions source = config.source_defaults;
  // Whoever can add a source could have these sent to a server of their own.
  source.camera.username.clear();
  source.camera.password = {};
  // The reader's message would show it, and without a scheme nothing marks its password.
  if (member_text(settings, "url").find('\0') != std::string::npos) {
    settings.place.refuse("url", "it holds a NUL character");
  }
  config::read_source(config::Value(settings, ""), config, source);
  check_url(settings, source.url);
  source.name = public_name(source.name);
  check_name(settings, source.name);
  source.url = allowed_source(source.url, config.http);
  if (const std::optional<std::string> problem = pipeline::recording_problem(source)) {
    settings.place.refuse("", *problem);
  }
  if (!member_text(settings, "ca_file").empty()) {
    source.camera.ca_file = allowed_file("ca_file", source.camera.ca_file, config.http);
  }
  confine_model(source.model.edit(), config);
  return source;
}

pipeline::SourceOptions parse_source_body(std::string_view body, const config::Config& config) {
  return read_settings(parse_settings(body), config);
}

Node replaced_settings(const Node& stored, const Node& given) {
  Node result = given;
  keep_credentials(stored, given, result);
  return result;
}

Node patched_settings(const Node& stored, const Node& patch) {
  Node result = stored;
  merge_patch(result, patch);
  keep_credentials(stored, patch, result);
  return result;
}

Node public_settings(Node settings) {
  for (const char* key : credential_keys) {
    erase_member(settings, key);
  }
  for (const char* key : {"name", "url"}) {
    if (Node* member = settings.find(key); member != nullptr && member->kind != Node::Kind::null) {
      set_member(settings, key, without_credentials(member->text));
    }
  }
  return settings;
}

}  // namespace saccade::server
