#include "sink/factory.h"

#include <algorithm>
#include <limits>

#include "base/log.h"
#include "sink/background_sink.h"
#include "sink/record_sink.h"
#include "sink/remote/remote_sink.h"
#include "sink/remote/spool.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

fs::path spools_under(const fs::path& state_folder) {
  return state_folder / "spools";
}

std::unique_ptr<Transport> make_transport(const SinkOptions& options, const fs::path& spool) {
  switch (options.type) {
    case SinkOptions::Type::mqtt:
      return make_mqtt_transport(options.remote, spool);
    case SinkOptions::Type::kafka:
      return make_kafka_transport(options.remote);
    default:
      return make_webhook_transport(options.remote);
  }
}

}  // namespace

std::unique_ptr<Sink> make_sink(const SinkOptions& options, const SinkContext& context) {
  if (options.is_remote()) {
    const fs::path spool = spools_under(context.state_folder) / sink_name(options);
    return std::make_unique<RemoteSink>(options, context, spool, make_transport(options, spool));
  }
  if (context.daemon && !context.resume) {
    // A reload gives a run of files such a sink too, and that run deletes none of its results.
    SinkOptions own = options;
    own.rotation.keep = context.origins ? std::numeric_limits<int>::max() : own.rotation.keep;
    return std::make_unique<BackgroundSink>(own, context.run, Backlog::default_bytes,
                                            context.must_open);
  }
  return std::make_unique<RecordSink>(options, context.run, context.resume, context.origins);
}

void warn_of_stranded_spools(std::span<const SinkOptions> sinks, const fs::path& state_folder) {
  std::error_code fault;
  for (fs::directory_iterator entry(spools_under(state_folder), fault), end; entry != end;
       entry.increment(fault)) {
    const std::string name = entry->path().filename();
    const auto owns = [&](const SinkOptions& sink) { return sink_name(sink) == name; };
    if (std::none_of(sinks.begin(), sinks.end(), owns) && Spool::is_stranded(entry->path())) {
      log::warning(
          "{} holds records that no sink will deliver: give a sink `name: {}`, or "
          "delete the folder",
          entry->path().string(), name);
    }
  }
}

}  // namespace saccade::sink
