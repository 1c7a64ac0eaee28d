#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/secrets/secrets.h"

namespace saccade::sink {

struct RecordTypes {
  bool run = true;
  bool frame = true;
  bool event = true;
  bool source = true;
  bool model = true;

  friend bool operator==(const RecordTypes&, const RecordTypes&) = default;
};

struct Rotation {
  std::uint64_t bytes = 0;  // Either of these two is 0 when it sets no limit.
  double seconds = 0;
  int keep = 10;  // Besides the file that is being written.

  bool enabled() const { return bytes > 0 || seconds > 0; }

  friend bool operator==(const Rotation&, const Rotation&) = default;
};

struct TlsFiles {
  std::filesystem::path authority;  // The system's unless set.
  std::filesystem::path certificate;
  std::filesystem::path key;

  friend bool operator==(const TlsFiles&, const TlsFiles&) = default;
};

using Settings = std::vector<std::pair<std::string, std::string>>;

// For MQTT, Kafka and webhooks.
struct RemoteOptions {
  Secret url;           // MQTT and webhooks.
  std::string brokers;  // Kafka.
  std::string topic = "saccade";
  std::string status_topic;  // MQTT. Under `topic` unless set.
  std::string client_id;     // MQTT. Made from the host's name and the spool's path unless set.
  std::string username;
  Secret password;
  Secret token;
  Settings headers;
  Settings properties;
  std::vector<Secret> secrets;  // Those among the headers and properties, for redact() to hide.
  TlsFiles tls;
  int batch = 1;        // Records in one request to a webhook.
  double timeout = 10;  // Seconds.
  std::uint64_t spool_bytes = 256'000'000;
  bool home_assistant = false;  // These two are for MQTT.
  std::string discovery_prefix = "homeassistant";

  friend bool operator==(const RemoteOptions&, const RemoteOptions&) = default;
};

// One entry of the config's `sinks`.
struct SinkOptions {
  enum class Format { by_path, json_lines, csv };

  std::string type = "stdout";  // The name of a row in sink_types.h.
  std::filesystem::path path;   // Empty unless it is a file.
  std::string name;             // See sink_name().
  std::optional<RecordTypes> records;
  Format format = Format::by_path;
  Rotation rotation;
  RemoteOptions remote;

  bool is_remote() const;
  bool is_standard_output() const { return type == "stdout"; }
  bool is_csv() const;

  // Unless `records` is set, those that its type takes.
  RecordTypes record_types() const;

  friend bool operator==(const SinkOptions&, const SinkOptions&) = default;
};

// For logs, metrics and the spool's folder. Unless it is set, it is "stdout", a file's path, or the
// type and a short hash of the destination, such as "webhook-3fa2b1c0". It holds no secret, and
// stays the same when a password, a header or a limit changes.
std::string sink_name(const SinkOptions& options);

}  // namespace saccade::sink
