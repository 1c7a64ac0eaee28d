#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "base/config_value.h"
#include "sink/options.h"

// The table of the types that the config's `sinks` may have.
namespace saccade::sink {

class Sink;
class Transport;
struct SinkContext;

struct SinkType {
  std::string_view name;

  // Its keys besides `type`, `name` and `records`, in the order in which they are read.
  config::Fields<SinkOptions> (*fields)() = nullptr;

  // What it needs and has not been given, such as "a url", or nothing.
  std::string_view (*missing)(const SinkOptions&) = nullptr;

  RecordTypes records;  // What it takes unless `records` is set.

  // It has one of these two. With a transport it is remote, and gets a spool at that path.
  std::unique_ptr<Sink> (*make)(const SinkOptions&, const SinkContext&) = nullptr;
  std::unique_ptr<Transport> (*make_transport)(const RemoteOptions&,
                                               const std::filesystem::path& spool) = nullptr;

  // Where records go at the receiver. It helps to tell whose a spool is after a change of config.
  std::string (*route)(const RemoteOptions&) = [](const RemoteOptions& remote) {
    return remote.topic;
  };

  // Changes what the processes of a sharded run must not have in common.
  void (*fit_to_shard)(RemoteOptions&, int index) = [](RemoteOptions& /*remote*/, int /*index*/) {};

  // For `saccade check`: why it may not work as it is set up, or nothing.
  std::string (*caution)(const RemoteOptions&) = [](const RemoteOptions& /*remote*/) {
    return std::string();
  };
};

constexpr RecordTypes events_alone{.run = false, .frame = false, .source = false, .model = false};

extern const SinkType file_sink, stdout_sink, mqtt_sink, kafka_sink, webhook_sink;

inline constexpr std::array sink_types{&file_sink, &stdout_sink, &mqtt_sink, &kafka_sink,
                                       &webhook_sink};

const SinkType& type_of(const SinkOptions& options);

}  // namespace saccade::sink
