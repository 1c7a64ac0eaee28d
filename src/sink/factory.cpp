#include "sink/factory.h"

#include "base/storage/state_folder.h"
#include "sink/home_assistant/announcing_sink.h"
#include "sink/remote/remote_sink.h"
#include "sink/remote/spool_handover.h"
#include "sink/sink_types.h"

namespace saccade::sink {

std::unique_ptr<Sink> make_sink(const SinkOptions& options, const SinkContext& context) {
  const SinkType& type = type_of(options);
  if (options.is_remote()) {
    // A fault shows when the spool is opened.
    std::ignore = make_state_folder(context.state_folder, "spools");
    const std::filesystem::path spool = spools_folder(context.state_folder) / sink_name(options);
    if (options.remote.home_assistant && context.daemon) {
      return home_assistant::make_announcing_sink(options, context, spool);
    }
    return std::make_unique<RemoteSink>(options, context, spool,
                                        type.make_transport(options.remote, spool));
  }
  make_state_folder_if_it_holds(context.state_folder, options.path);
  return type.make(options, context);
}

}  // namespace saccade::sink
