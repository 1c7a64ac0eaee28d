#include <limits>

#include "sink/factory.h"
#include "sink/keys.h"
#include "sink/records/background_sink.h"
#include "sink/records/record_sink.h"

// The two types of sink that write to a file: one with a path, and standard output.
namespace saccade::sink {
namespace {

void read_path(const Value& in, SinkOptions& out) {
  if (is_url(in.text("a path"))) {
    in.refuse("expected a file's path, got a URL; for that, add an mqtt, kafka or webhook sink");
  }
  out.path = in.file_path();
}

void read_keep(const Value& value, SinkOptions& options) {
  if (!options.rotation.enabled()) {
    value.refuse("it needs rotate_mb or rotate_minutes");
  }
  options.rotation.keep =
      static_cast<int>(value.integer(1, 1'000'000, "a whole number from 1 to 1000000"));
}

void read_format(const Value& value, SinkOptions& options) {
  using Format = SinkOptions::Format;
  options.format = value.choice<Format>({{"jsonl", Format::json_lines}, {"csv", Format::csv}});
}

Fields file_fields() {
  return {
      {"path", read_path},
      {"rotate_mb",
       [](const Value& in, SinkOptions& out) { out.rotation.bytes = read_megabytes(in, 0.001); }},
      {"rotate_minutes",
       [](const Value& in, SinkOptions& out) {
         out.rotation.seconds = 60 * in.number(0.01, 1e6, "a number from 0.01 to 1000000");
       }},
      {"keep", read_keep},
      {"format", read_format},
  };
}

std::unique_ptr<Sink> make_file_sink(const SinkOptions& options, const SinkContext& context) {
  if (context.daemon && !context.resume) {
    // A reload gives a run of files such a sink too, and that run deletes none of its results.
    SinkOptions own = options;
    own.rotation.keep = context.origins ? std::numeric_limits<int>::max() : own.rotation.keep;
    return std::make_unique<BackgroundSink>(own, context.run, Backlog::default_bytes,
                                            context.must_open);
  }
  return std::make_unique<RecordSink>(options, context.run, context.resume, context.origins);
}

}  // namespace

constinit const SinkType file_sink{
    .name = "file",
    .fields = file_fields,
    .missing = [](const SinkOptions& options) -> std::string_view {
      return options.path.empty() ? "a path" : "";
    },
    .make = make_file_sink,
};

constinit const SinkType stdout_sink{
    .name = "stdout",
    .fields = [] { return Fields{{"format", read_format}}; },
    .make = make_file_sink,
};

}  // namespace saccade::sink
