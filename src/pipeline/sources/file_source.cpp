#include "pipeline/sources/file_source.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/timing/stage_timer.h"
#include "pipeline/sources/recording.h"
#include "video/network/http_answer.h"

namespace saccade::pipeline {
namespace {

using result::SourceState;

double analysed_rate(const video::Reader& reader, const SourceOptions& options) {
  return options.fps > 0 ? std::min(options.fps, reader.frame_rate()) : reader.frame_rate();
}

double share_read(const video::Reader& reader, const SourceOptions& options, std::int64_t frames) {
  const double of_limit =
      options.max_frames > 0 ? static_cast<double>(frames) / static_cast<double>(options.max_frames)
                             : 0;
  return std::max(reader.progress().value_or(0), of_limit);
}

std::optional<Frame> decode(video::Reader& reader, Recorder* recorder, const Row& row) {
  StageTimer timer(recorder, row, Stage::decode);
  std::optional<Frame> frame = reader.next();
  timer.add_frames(frame ? 1 : 0);
  return frame;
}

void read_frames(const Destination& destination, const FileThread& thread, result::Source& source,
                 result::SourceEnd& end, const std::function<void()>& on_open) {
  SourceRun& run = *destination.run;
  const SourceOptions& options = run.options();
  const std::unique_ptr<video::Reader> reader =
      destination.context->decoding().open_reader(destination.reader_options(source));
  on_open();
  source.frame_rate = analysed_rate(*reader, options);
  const std::optional<WallTime> filmed = recorded_at(options, *reader);
  const Row row{RowKind::source, options.name};
  SubmitState state;
  while (!end.token && (options.max_frames == 0 || end.frames < options.max_frames)) {
    std::shared_ptr<InFlightLimiter::Ticket> ticket = thread.account.wait_for_ticket();
    // The reader may wait for the device pool, so this thread must hold no frame here.
    std::optional<Frame> frame =
        run.halted() ? std::nullopt : decode(*reader, thread.recorder, row);
    run.update({.skipped = reader->skipped()});
    end.damaged = reader->met_damage();
    if (!frame) {
      end.state = run.halted() ? SourceState::stopped : SourceState::done;
      return;
    }
    if (filmed) {
      frame->time = time_of_frame(*filmed, frame->pts);
    }
    ticket->charge(frame->buffer->size);
    thread.decoded.add(run, *frame);
    InFlightLimiter::Ticket* const held = ticket.get();
    if (reader->has_ended()) {
      // With a ticket each for a picture and its end, half as many pictures would be in flight.
      end.token = ticket;
    }
    destination.context->submit({.result = {end.source, std::move(ticket), std::move(*frame)},
                                 .sequence = end.frames,
                                 .ticket = held},
                                run, state);
    thread.progress = share_read(*reader, options, ++end.frames);
  }
}

}  // namespace

std::shared_ptr<video::HttpAnswer> read_file_source(const Destination& destination,
                                                    const FileThread& thread) {
  const auto source = std::make_shared<result::Source>(destination.describe());
  bool has_begun = false;
  const auto begin = [&] {
    if (!std::exchange(has_begun, true)) {
      destination.dispatcher.begin(destination.run, source->device);
    }
  };
  result::SourceEnd end{.source = source};
  try {
    read_frames(destination, thread, *source, end, begin);
  } catch (const std::exception& error) {
    const auto* live = dynamic_cast<const video::LiveStream*>(&error);
    if (live != nullptr && !recording_problem(as_camera(destination.run->options()))) {
      return live->answer();
    }
    begin();
    end.state = destination.run->halted() ? SourceState::stopped : SourceState::failed;
    end.cause = error.what();
    end.damaged = end.damaged || dynamic_cast<const video::DamagedFile*>(&error) != nullptr;
  }
  if (!end.token) {
    end.token = thread.account.wait_for_ticket();
  }
  destination.dispatcher.post(std::move(end));
  return nullptr;
}

}  // namespace saccade::pipeline
