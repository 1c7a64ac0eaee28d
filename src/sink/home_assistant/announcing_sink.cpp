#include "sink/home_assistant/announcing_sink.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "sink/annotate/concealing.h"
#include "sink/annotate/drawing.h"
#include "sink/health.h"
#include "sink/home_assistant/board.h"
#include "sink/remote/remote_sink.h"
#include "video/image/snapshot.h"

namespace saccade::sink::home_assistant {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int picture_size = 640;
constexpr int picture_quality = 75;

// They are kept from their pool. A camera that finds no room tries again with a later frame.
constexpr std::size_t most_waiting_frames = 4;

class AnnouncingSink final : public RemoteSink {
 public:
  AnnouncingSink(const SinkOptions& options, const SinkContext& context,
                 const std::filesystem::path& spool, const std::shared_ptr<Board>& board)
      : RemoteSink(options, context, spool, make_mqtt(options.remote, spool, board)),
        board_(board),
        picture_trouble_("Home Assistant's pictures") {}

  bool follows_cameras() const override { return true; }

  void show_cameras(std::span<const CameraSummary> cameras) override {
    board_->show(cameras, Clock::now());
  }

  void write_records(const FrameResult& result, FrameRecords& records) override {
    RemoteSink::write_records(result, records);
    const bool has_event = std::ranges::any_of(
        result.events, [](const result::Event& event) { return !is_ending(event.kind); });
    const Clock::time_point now = Clock::now();
    if (!result.frame.buffer || !board_->wants_picture(result.source->name, has_event, now)) {
      return;
    }
    auto make = [this, shown = result.without_pixels(), frame = result.frame] {
      make_picture(frame, shown);
    };
    if (picturing_.post({std::move(make), WhenFull::drop, 1})) {
      board_->note_picture_begun(result.source->name, now);
    }
  }

  void close() override {
    picturing_.post({[this] { snapshotter_.reset(); }});
    picturing_.finish();
    RemoteSink::close();
  }

 private:
  void make_picture(const Frame& frame, const FrameResult& shown) {
    const Source& source = *shown.source;
    try {
      const result::Privacy privacy = source.privacy_now();
      video::Image image = snapshotter_->take(frame, picture_size, source.device);
      conceal(image.view(), shown);
      draw_frame(image.view(), shown);
      board_->set_picture(source.name, video::encode_jpeg(image, picture_quality), privacy);
      picture_trouble_.clear();
    } catch (const std::exception& error) {
      picture_trouble_.report(
          fmt::format("{}: no picture for Home Assistant: {}", source.name, error.what()));
    }
  }

  const std::shared_ptr<Board> board_;
  Trouble picture_trouble_;
  // Used only by the thread below.
  std::unique_ptr<video::Snapshotter> snapshotter_ = std::make_unique<video::Snapshotter>();
  TaskThread picturing_{std::nullopt, most_waiting_frames};
};

}  // namespace

std::unique_ptr<Sink> make_announcing_sink(const SinkOptions& options, const SinkContext& context,
                                           const std::filesystem::path& spool) {
  return std::make_unique<AnnouncingSink>(options, context, spool,
                                          std::make_shared<Board>(options.remote, Clock::now()));
}

}  // namespace saccade::sink::home_assistant
