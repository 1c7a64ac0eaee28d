#include <fmt/core.h>

#include <cerrno>
#include <cmath>
#include <sstream>

#include "base/files.h"
#include "config/sections.h"
#include "sink/remote/address.h"
#include "sink/remote/tls_files.h"
#include "sink/remote/transport.h"

// No message here shows a URL, a header or a password: each is often the secret.
namespace saccade::config {
namespace {

using sink::SinkOptions;
using Type = SinkOptions::Type;

constexpr std::string_view letters_and_digits =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

bool is_word(std::string_view text, std::string_view also, std::size_t longest) {
  return !text.empty() && text.size() <= longest &&
         text.find_first_not_of(std::string(letters_and_digits).append(also)) == text.npos;
}

std::string secret_text(const Value& value) {
  if (value.is_scalar() && value.node().text.find('\0') != std::string::npos) {
    value.refuse("expected text without control characters");
  }
  return value.text();
}

// A value that came from a file often ends in a line end.
std::string one_line(const Value& value) {
  std::string text(trim(secret_text(value)));
  if (text.empty() || printable(text) != text) {
    value.refuse("expected one line of text");
  }
  return text;
}

std::vector<Value> secret_members(const Value& value) {
  if (value.is_scalar()) {
    value.refuse("expected keys and values, got text");
  }
  return value.members();
}

void check(const Value& value, const std::optional<std::string>& problem) {
  if (problem) {
    value.refuse(*problem);
  }
}

std::uint64_t read_megabytes(const Value& value, double least) {
  return std::llround(1e6 *
                      value.number(least, 1e6, fmt::format("a number from {} to 1000000", least)));
}

void read_type(const Value& value, SinkOptions& options) {
  options.type = value.choice<Type>({{"file", Type::file},
                                     {"stdout", Type::standard_output},
                                     {"mqtt", Type::mqtt},
                                     {"kafka", Type::kafka},
                                     {"webhook", Type::webhook}});
}

void read_name(const Value& value, SinkOptions& options) {
  options.name = value.text();
  if (!is_word(options.name, "-_.", 64) || options.name.starts_with('.')) {
    value.mismatch("up to 64 letters, digits, hyphens, underscores and dots, with no dot first");
  }
}

void read_format(const Value& value, SinkOptions& options) {
  using Format = SinkOptions::Format;
  options.format = value.choice<Format>({{"jsonl", Format::json_lines}, {"csv", Format::csv}});
}

void read_records(const Value& value, SinkOptions& options) {
  using sink::RecordTypes;
  if (options.is_csv()) {
    value.refuse("CSV has a row for each detection, and no other records");
  }
  const std::vector<Value> items = value.is_scalar() ? std::vector{value} : value.items();
  if (items.empty()) {
    value.refuse("expected at least one type of record");
  }
  RecordTypes types{false, false, false, false, false};
  for (const Value& item : items) {
    types.*item.choice<bool RecordTypes::*>({{"run", &RecordTypes::run},
                                             {"frame", &RecordTypes::frame},
                                             {"event", &RecordTypes::event},
                                             {"source", &RecordTypes::source},
                                             {"model", &RecordTypes::model}}) = true;
  }
  options.records = types;
}

void read_keep(const Value& value, SinkOptions& options) {
  if (!options.rotation.enabled()) {
    value.refuse("it needs rotate_mb or rotate_minutes");
  }
  options.rotation.keep =
      static_cast<int>(value.integer(1, 1'000'000, "a whole number from 1 to 1000000"));
}

void read_url(const Value& value, SinkOptions& options) {
  const std::string url = one_line(value);
  const std::optional<sink::Address> address = sink::parse_address(url);
  const bool is_mqtt = options.type == Type::mqtt;
  const std::string scheme = is_mqtt ? "mqtt" : "http";
  if (!address || (address->scheme != scheme && address->scheme != scheme + "s")) {
    value.refuse(
        fmt::format("expected a URL that starts with {0}:// or {0}s://, with any special "
                    "characters percent-encoded",
                    scheme));
  }
  if (is_mqtt && address->has_path) {
    value.refuse("a broker's URL ends with its host or port; the topic has a key of its own");
  }
  options.remote.url = Secret(url);
  if (!address->password.empty()) {
    options.remote.secrets.emplace_back(address->password);
  }
}

void read_brokers(const Value& value, SinkOptions& options) {
  std::vector<std::string> brokers;
  for (const Value& item : value.is_scalar() ? std::vector{value} : value.items()) {
    std::istringstream list(one_line(item));
    for (std::string broker; std::getline(list, broker, ',');) {
      brokers.emplace_back(trim(broker));
      if (!is_word(brokers.back(), ".-_:[]", 300) ||
          !sink::parse_address("tcp://" + brokers.back())) {
        item.refuse("expected HOST:PORT; TLS and passwords go in `properties`");
      }
    }
  }
  std::sort(brokers.begin(), brokers.end());
  options.remote.brokers = join(brokers, ",");
}

std::string mqtt_text(const Value& value) {
  std::string text = value.text();
  check(value, sink::mqtt_topic_problem(text));
  return text;
}

void read_topic(const Value& value, SinkOptions& options) {
  std::string& topic = options.remote.topic;
  if (options.type == Type::mqtt) {
    topic = mqtt_text(value);
    topic.resize(topic.size() - (topic.ends_with('/') ? 1 : 0));
  } else if (topic = value.text(); !is_word(topic, "._-", 249)) {
    value.mismatch("up to 249 letters, digits, dots, underscores and hyphens");
  }
}

void read_password(const Value& value, SinkOptions& options) {
  const std::optional<sink::Address> address = sink::parse_address(options.remote.url.reveal());
  if (options.remote.username.empty() && address) {
    options.remote.username = address->username;
  }
  if (options.remote.username.empty()) {
    value.refuse("it needs a username");
  }
  options.remote.password = Secret(secret_text(value));
}

void read_token(const Value& value, SinkOptions& options) {
  if (!options.remote.username.empty()) {
    value.refuse("give a token or a username, not both");
  }
  options.remote.token = Secret(one_line(value));
}

void read_headers(const Value& value, SinkOptions& options) {
  for (const Value& member : secret_members(value)) {
    const std::string& name = member.node().key;
    if (!is_word(name, "-_.", 256)) {
      value.refuse("a header's name has only letters, digits, hyphens, underscores and dots");
    }
    const std::string lowered = lower_case(name);
    if (lowered == "content-length" || lowered == "transfer-encoding" ||
        (lowered == "authorization" && !options.remote.token.empty())) {
      member.refuse("Saccade sets this header itself");
    }
    options.remote.headers.emplace_back(name, one_line(member));
  }
}

void read_properties(const Value& value, SinkOptions& options) {
  for (const Value& member : secret_members(value)) {
    const std::string name = lower_case(member.node().key);
    if (!is_word(name, "._", 256)) {
      value.refuse("expected names and values, such as `security.protocol: ssl`");
    }
    const std::string text = secret_text(member);
    if (sink::is_secret_kafka_property(name)) {
      options.remote.secrets.emplace_back(text);
    }
    check(member, sink::kafka_property_problem(name, text));
    options.remote.properties.emplace_back(name, text);
  }
  // A producer reads its certificates as it is made, and those may come later.
  if (!options.remote.properties.empty() && !sink::tls_file_problem(options.remote.properties)) {
    check(value, sink::kafka_properties_problem(options.remote.properties));
  }
}

std::filesystem::path tls_file(const Value& value, const SinkOptions& options) {
  const std::optional<sink::Address> address = sink::parse_address(options.remote.url.reveal());
  if (address && !address->scheme.ends_with('s')) {
    value.refuse(fmt::format("it needs a URL that starts with {}s://", address->scheme));
  }
  std::filesystem::path path = value.file_path();
  if (path.string().find("-----BEGIN") != std::string::npos) {
    value.refuse("expected a file's path, not its content");
  }
  if (std::error_code absent; is_directory(path, absent)) {
    value.refuse(fmt::format("{}: {}", path.string(), system_message(EISDIR)));
  }
  return path;
}

// One file may hold both.
void read_certificate(const Value& value, SinkOptions& options) {
  options.remote.tls.certificate = tls_file(value, options);
  options.remote.tls.key = options.remote.tls.certificate;
}

void read_key(const Value& value, SinkOptions& options) {
  if (options.remote.tls.certificate.empty()) {
    value.refuse("it needs cert_file");
  }
  options.remote.tls.key = tls_file(value, options);
}

Fields<SinkOptions> common_fields() {
  return {{"type", read_type}, {"name", read_name}};
}

void read_path(const Value& in, SinkOptions& out) {
  if (is_url(in.text("a path"))) {
    in.refuse("expected a file's path, got a URL; for that, add an mqtt, kafka or webhook sink");
  }
  out.path = in.file_path();
}

Fields<SinkOptions> file_fields() {
  return {
      {"path", read_path},
      {"rotate_mb",
       [](const Value& in, SinkOptions& out) { out.rotation.bytes = read_megabytes(in, 0.001); }},
      {"rotate_minutes",
       [](const Value& in, SinkOptions& out) {
         out.rotation.seconds = 60 * in.number(0.01, 1e6, "a number from 0.01 to 1000000");
       }},
      {"keep", read_keep},
  };
}

Fields<SinkOptions> url_fields() {
  return {
      {"url", read_url},
      {"username", [](const Value& in, SinkOptions& out) { out.remote.username = one_line(in); }},
      {"password", read_password},
      {"ca_file",
       [](const Value& in, SinkOptions& out) { out.remote.tls.authority = tls_file(in, out); }},
      {"cert_file", read_certificate},
      {"key_file", read_key},
  };
}

Fields<SinkOptions> mqtt_fields() {
  return {
      {"status_topic",
       [](const Value& in, SinkOptions& out) { out.remote.status_topic = mqtt_text(in); }},
      {"client_id", [](const Value& in, SinkOptions& out) { out.remote.client_id = one_line(in); }},
  };
}

Fields<SinkOptions> webhook_fields() {
  return {
      {"token", read_token},
      {"headers", read_headers},
      {"batch",
       [](const Value& in, SinkOptions& out) {
         out.remote.batch = static_cast<int>(in.integer(1, 1000, "a whole number from 1 to 1000"));
       }},
  };
}

Fields<SinkOptions> spool_fields() {
  return {
      {"timeout",
       [](const Value& in, SinkOptions& out) {
         out.remote.timeout = in.number(0.1, 3600, "seconds, from 0.1 to 3600");
       }},
      {"spool_mb", [](const Value& in,
                      SinkOptions& out) { out.remote.spool_bytes = read_megabytes(in, 0.01); }},
  };
}

// In the order in which they are read. With no type, every sink's.
Fields<SinkOptions> sink_fields(std::optional<Type> type = std::nullopt) {
  Fields<SinkOptions> fields = common_fields();
  const auto add = [&](const Fields<SinkOptions>& more, std::initializer_list<Type> owners) {
    if (!type || std::find(owners.begin(), owners.end(), *type) != owners.end()) {
      fields.insert(fields.end(), more.begin(), more.end());
    }
  };
  add(file_fields(), {Type::file});
  add({{"format", read_format}}, {Type::file, Type::standard_output});
  add(url_fields(), {Type::mqtt, Type::webhook});
  add(mqtt_fields(), {Type::mqtt});
  add(webhook_fields(), {Type::webhook});
  add({{"brokers", read_brokers}, {"properties", read_properties}}, {Type::kafka});
  add({{"topic", read_topic}}, {Type::mqtt, Type::kafka});
  add(spool_fields(), {Type::mqtt, Type::kafka, Type::webhook});
  fields.push_back({"records", read_records});
  return fields;
}

// Another type's key gets a better message than an unknown one would.
void check_keys_suit_the_type(const Value& item) {
  const std::vector<Value> members = secret_members(item);
  SinkOptions typed{.type = Type::file};
  for (const Value& member : members) {
    if (lower_case(member.node().key) == "type" && !member.is_null()) {
      read_type(member, typed);
    }
  }
  const std::vector<std::string> own = keys_of(sink_fields(typed.type));
  const std::vector<std::string> all = keys_of(sink_fields());
  for (const Value& member : members) {
    const std::string key = lower_case(member.node().key);
    if (!member.is_null() && std::count(all.begin(), all.end(), key) > 0 &&
        std::count(own.begin(), own.end(), key) == 0) {
      item.refuse(fmt::format("a {} sink takes no {}", to_string(typed.type), key));
    }
  }
}

SinkOptions read_sink(const Value& item) {
  check_keys_suit_the_type(item);
  SinkOptions options{.type = Type::file};
  read_fields(item, sink_fields(), options);
  if (options.type == Type::file && options.path.empty()) {
    item.refuse("a file sink needs a path");
  }
  if (options.type == Type::kafka && options.remote.brokers.empty()) {
    item.refuse("a kafka sink needs brokers");
  }
  if ((options.type == Type::mqtt || options.type == Type::webhook) && options.remote.url.empty()) {
    item.refuse(fmt::format("a {} sink needs a url", to_string(options.type)));
  }
  return options;
}

void check_apart(const Value& item, const SinkOptions& options, const SinkOptions& earlier) {
  if (!options.is_remote() && options.type == earlier.type && options.path == earlier.path) {
    item.refuse("an earlier sink already writes there");
  }
  if (sink_name(options) == sink_name(earlier)) {
    item.refuse(options.name.empty() && earlier.name.empty()
                    ? "an earlier sink already writes there; if both should, give each a name"
                    : "an earlier sink has that name");
  }
  if (!options.remote.client_id.empty() && options.remote.client_id == earlier.remote.client_id &&
      options.remote.url == earlier.remote.url) {
    item.refuse("an earlier sink has that client_id, and the broker would keep only one of them");
  }
}

}  // namespace

void read_sinks(const Value& value, Config& config) {
  constexpr std::size_t most = 64;
  if (value.is_scalar()) {
    value.refuse("expected a list, got text");
  }
  const std::vector<Value> items = value.items();
  if (items.size() > most) {
    value.refuse(fmt::format("expected up to {} sinks, got {}", most, items.size()));
  }
  config.sinks.clear();
  for (const Value& item : items) {
    const SinkOptions options = read_sink(item);
    for (const SinkOptions& earlier : config.sinks) {
      check_apart(item, options, earlier);
    }
    config.sinks.push_back(options);
  }
}

std::vector<std::string> sink_keys() {
  return keys_under("sinks[].", sink_fields());
}

}  // namespace saccade::config
