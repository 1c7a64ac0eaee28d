#include "sink/trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <string>
#include <tuple>
#include <utility>

#include "base/encoding/json.h"

namespace saccade::sink {
namespace {

constexpr std::size_t piece_size = 1 << 20;

// By RowKind. The format knows processes and threads, so each kind is a process.
constexpr std::array<std::string_view, 4> group_names{"sources", "lanes", "streams", "sinks"};

int depth_of(Stage stage) {
  if (stage == Stage::batch) {
    return 0;
  }
  return stage == Stage::compute ? 1 : 2;
}

// Keeps a span between the two edges that are around its middle.
void confine(Span& span, const std::vector<TimePoint>& edges) {
  const TimePoint middle = span.begin + (span.end - span.begin) / 2;
  const auto after = std::upper_bound(edges.begin(), edges.end(), middle);
  if (after != edges.end()) {
    span.end = std::min(span.end, *after);
  }
  if (after != edges.begin()) {
    span.begin = std::max(span.begin, *std::prev(after));
  }
}

void sort_outer_first(std::vector<Span>& spans) {
  std::sort(spans.begin(), spans.end(), [](const Span& left, const Span& right) {
    return std::tuple(left.begin, right.end, depth_of(left.stage)) <
           std::tuple(right.begin, left.end, depth_of(right.stage));
  });
}

TimePoint earliest(const Timeline& timeline) {
  TimePoint first = TimePoint::max();
  for (const Timeline::Track& track : timeline.tracks) {
    for (const Span& span : track.spans) {
      first = std::min(first, span.begin);
    }
  }
  return first;
}

// In eighths, which are exact in binary: a viewer that adds a length to a start then finds that
// neighbours touch, and never that they overlap.
double microseconds(TimePoint time, TimePoint origin) {
  return static_cast<double>((time - origin) / std::chrono::nanoseconds(125)) / 8;
}

class TraceText {
 public:
  TraceText(TimePoint origin, const std::function<void(std::string_view)>& write)
      : origin_(origin), write_(write) {}

  void add_track(const Timeline::Track& track) {
    const int group = static_cast<int>(track.row.kind) + 1;
    // A thread with its process's number would be shown as the main one.
    const std::size_t thread = group_names.size() + ++tracks_;
    const std::string place = fmt::format(R"("pid":{},"tid":{})", group, thread);
    if (std::exchange(last_group_, group) != group) {
      add_name("process_name", place, group_names.at(group - 1));
    }
    add_name("thread_name", place, track.row.name);
    for (const Span& span : nest(track.spans)) {
      add_slice(place, span);
    }
  }

  void finish(std::size_t dropped) {
    text_ += fmt::format("\n],\"otherData\":{{\"dropped_spans\":{}}}}}\n", dropped);
    write_(text_);
  }

 private:
  void begin_event() {
    text_ += std::exchange(has_events_, true) ? ",\n" : "\n";
    if (text_.size() >= piece_size) {
      write_(text_);
      text_.clear();
    }
  }

  void add_name(std::string_view kind, const std::string& place, std::string_view name) {
    begin_event();
    text_ += fmt::format(R"({{"ph":"M","name":"{}",{},"args":{{"name":)", kind, place);
    append_string(text_, name);
    text_ += "}}";
  }

  void add_slice(const std::string& place, const Span& span) {
    begin_event();
    const double begin = microseconds(span.begin, origin_);
    fmt::format_to(std::back_inserter(text_),
                   R"({{"ph":"X","name":"{}",{},"ts":{},"dur":{},"args":{{"frames":{})",
                   stage_name(span.stage), place, begin, microseconds(span.end, origin_) - begin,
                   span.frames);
    text_ += span.bytes > 0 ? fmt::format(R"(,"bytes":{}}}}})", span.bytes) : "}}";
  }

  TimePoint origin_;
  const std::function<void(std::string_view)>& write_;
  std::string text_ = R"({"traceEvents":[)";
  bool has_events_ = false;
  std::size_t tracks_ = 0;
  int last_group_ = 0;
};

}  // namespace

std::vector<Span> nest(std::vector<Span> spans) {
  sort_outer_first(spans);
  std::vector<TimePoint> outer_edges;
  for (int depth = 0; depth <= depth_of(Stage::network); ++depth) {
    std::vector<TimePoint> edges = outer_edges;
    TimePoint free_from = TimePoint::min();
    for (Span& span : spans) {
      if (depth_of(span.stage) == depth) {
        span.begin = std::max(span.begin, free_from);
        span.end = std::max(span.end, span.begin);
        confine(span, outer_edges);
        free_from = span.end;
        edges.insert(edges.end(), {span.begin, span.end});
      }
    }
    std::sort(edges.begin(), edges.end());
    outer_edges = std::move(edges);
  }
  sort_outer_first(spans);
  return spans;
}

void write_trace(const Timeline& timeline, const std::function<void(std::string_view)>& write) {
  TraceText text(earliest(timeline), write);
  for (const Timeline::Track& track : timeline.tracks) {
    text.add_track(track);
  }
  text.finish(timeline.dropped);
}

}  // namespace saccade::sink
