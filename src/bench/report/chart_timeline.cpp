#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "bench/report/chart.h"
#include "bench/report/chart_canvas.h"
#include "bench/report/report_format.h"

namespace saccade::bench {
namespace {

using Ink = Canvas::Ink;
using Tracks = std::vector<Timeline::Track>;

constexpr double row_pitch = 34;

double milliseconds(TimePoint from, TimePoint to) {
  return std::chrono::duration<double, std::milli>(to - from).count();
}

struct Viewport {
  TimePoint begin;
  TimePoint end;

  bool shows(const Span& span) const { return span.end >= begin && span.begin <= end; }
  double length() const { return milliseconds(begin, end); }
  double x_of(double elapsed) const {
    return Canvas::left + (Canvas::right - Canvas::left) * std::clamp(elapsed / length(), 0.0, 1.0);
  }
};

// The card's streams and the lanes show the overlap, so sources and sinks give way to them.
Tracks choose_tracks(const Timeline& timeline) {
  struct Quota {
    RowKind kind;
    std::size_t rows;
  };
  Tracks tracks;
  for (const Quota quota : {Quota{RowKind::stream, 12}, Quota{RowKind::lane, 4},
                            Quota{RowKind::source, 3}, Quota{RowKind::sink, 1}}) {
    const std::size_t limit = std::min(tracks.size() + quota.rows, most_timeline_rows);
    for (const Timeline::Track& track : timeline.tracks) {
      if (track.row.kind == quota.kind && !track.spans.empty() && tracks.size() < limit) {
        tracks.push_back(track);
      }
    }
  }
  return tracks;
}

std::size_t count_shown(const Tracks& tracks, const Viewport& viewport) {
  std::size_t count = 0;
  for (const Timeline::Track& track : tracks) {
    count +=
        std::ranges::count_if(track.spans, [&](const Span& span) { return viewport.shows(span); });
  }
  return count;
}

Viewport choose_window(const Tracks& tracks) {
  constexpr std::size_t spans_of_a_dozen_batches = 72;
  std::vector<Span> spans;
  for (const Timeline::Track& track : tracks) {
    if (track.row.kind == tracks.front().row.kind) {
      spans.insert(spans.end(), track.spans.begin(), track.spans.end());
    }
  }
  std::ranges::sort(spans, {}, &Span::begin);
  const std::size_t count = std::min(spans.size(), spans_of_a_dozen_batches);
  const auto middle = std::span(spans).subspan((spans.size() - count) / 2, count);
  constexpr std::chrono::microseconds shortest(1);
  Viewport viewport{middle.front().begin, middle.front().begin + shortest};
  for (const Span& span : middle) {
    viewport.end = std::max(viewport.end, span.end);
  }
  while (count_shown(tracks, viewport) > most_timeline_spans &&
         viewport.end - viewport.begin > shortest) {
    viewport.end -= (viewport.end - viewport.begin) / 2;
  }
  return viewport;
}

void crop(Tracks& tracks, const Viewport& viewport) {
  std::size_t room = most_timeline_spans;
  for (Timeline::Track& track : tracks) {
    std::erase_if(track.spans, [&](const Span& span) { return !viewport.shows(span); });
    track.spans.resize(std::min(track.spans.size(), room));
    room -= track.spans.size();
    // The last stages enclose the others, and go underneath.
    std::ranges::sort(track.spans, std::greater(), &Span::stage);
  }
}

std::vector<LegendEntry> legend_of(const Tracks& tracks) {
  std::set<Stage> stages;
  for (const Timeline::Track& track : tracks) {
    for (const Span& span : track.spans) {
      stages.insert(span.stage);
    }
  }
  std::vector<LegendEntry> entries;
  entries.reserve(stages.size());
  for (const Stage stage : stages) {
    entries.push_back({std::string(stage_name(stage)), stage_colour(stage)});
  }
  return entries;
}

void draw_axis(Canvas& canvas, const Viewport& viewport, double top, double bottom) {
  const double step = tick_step(viewport.length());
  for (int tick = 0; tick * step < 0.93 * viewport.length(); ++tick) {
    const double x = viewport.x_of(tick * step);
    canvas.rule({x, top}, {x, bottom + 4});
    canvas.text({x, bottom + 19}, fmt::format("{:g} ms", tick * step), Ink::faint,
                tick == 0 ? Canvas::Anchor::start : Canvas::Anchor::middle);
  }
}

void draw_track(Canvas& canvas, const Timeline::Track& track, const Viewport& viewport,
                double top) {
  constexpr double thinnest = 0.08;
  canvas.text({Canvas::left, top + 13}, track.row.name, Ink::faint);
  for (const Span& span : track.spans) {
    const double x = viewport.x_of(milliseconds(viewport.begin, span.begin));
    const double width = viewport.x_of(milliseconds(viewport.begin, span.end)) - x;
    canvas.box({x, top + 18}, std::max(width, thinnest), 14, stage_colour(span.stage),
               fmt::format("{}: {} ms, {} frame(s)", stage_name(span.stage),
                           rounded(milliseconds(span.begin, span.end)), span.frames));
  }
}

}  // namespace

std::string timeline_chart(const Timeline& timeline) {
  Tracks tracks = choose_tracks(timeline);
  if (tracks.empty()) {
    return "";
  }
  const Viewport viewport = choose_window(tracks);
  crop(tracks, viewport);

  Canvas canvas;
  canvas.text({Canvas::left, 20},
              fmt::format("{} ms from mid-run, {} of {} rows", rounded(viewport.length()),
                          tracks.size(), timeline.tracks.size()),
              Ink::faint);
  double top = canvas.legend(22, legend_of(tracks)) + 4;
  const double bottom = top + row_pitch * static_cast<double>(tracks.size()) + 4;
  draw_axis(canvas, viewport, top, bottom);
  for (const Timeline::Track& track : tracks) {
    draw_track(canvas, track, viewport, top);
    top += row_pitch;
  }
  return canvas.finish("Timeline", bottom + 32);
}

}  // namespace saccade::bench
