#include "sink/factory.h"

#include <limits>

#include "base/state_folder.h"
#include "sink/background_sink.h"
#include "sink/record_sink.h"
#include "sink/remote/remote_sink.h"

namespace saccade::sink {

std::unique_ptr<Sink> make_sink(const SinkOptions& options, const SinkContext& context) {
  if (options.is_remote()) {
    make_state_folder(context.state_folder, "spools");
    return make_remote_sink(options, context);
  }
  make_state_folder_if_it_holds(context.state_folder, options.path);
  if (context.daemon && !context.resume) {
    // A reload gives a run of files such a sink too, and that run deletes none of its results.
    SinkOptions own = options;
    own.rotation.keep = context.origins ? std::numeric_limits<int>::max() : own.rotation.keep;
    return std::make_unique<BackgroundSink>(own, context.run, Backlog::default_bytes,
                                            context.must_open);
  }
  return std::make_unique<RecordSink>(options, context.run, context.resume, context.origins);
}

}  // namespace saccade::sink
