#include "sink/evidence/evidence.h"

#include <map>
#include <utility>

#include "base/storage/state_folder.h"
#include "sink/evidence/evidence_clips.h"
#include "sink/evidence/evidence_paths.h"
#include "sink/evidence/evidence_saver.h"

namespace saccade::sink {
namespace {

class EvidenceSink final : public Sink {
 public:
  EvidenceSink(const EvidenceOptions& options, const std::filesystem::path& folder)
      : options_(options), saver_(options, folder) {}

  bool needs_pictures() const override { return true; }
  bool needs_packets() const override { return true; }
  bool keeps_results() const override { return false; }

  Turn turn() const override { return Turn::media; }

  std::optional<std::string> take_loss(const Source& source) override {
    return saver_.take_loss(source);
  }

  void name_evidence(const Source& source, result::Event& event, const Frame* frame) override {
    // By an exit the object has gone.
    if (event.wanted.picture && !is_ending(event.kind)) {
      event.picture = name_picture(source, event);
    }
    if (SourceClips* clips = event.wanted.clip ? clips_of(source) : nullptr) {
      clips->name(event, frame);
    }
  }

  void write(const FrameResult& result) override {
    saver_.save_pictures(result);
    frame_picture_.clear();
    if (SourceClips* clips = clips_of(*result.source)) {
      clips->follow(result);
    }
  }

  void change(const SourceChange& change) override {
    SourceClips* clips = clips_of(*change.source);
    if (clips != nullptr && change.state != SourceState::running) {
      clips->interrupt(nullptr);
    }
  }

  void end(const SourceEnd& end) override {
    if (const auto entry = sources_.extract(end.source->id); entry && entry.mapped()) {
      entry.mapped()->interrupt(end.token);
    }
    if (end.source->when_full == WhenFull::wait &&
        evidence_wanted(end.source->rules) != result::Evidence{}) {
      saver_.hold_until_saved(end.token);
    }
  }

  void close() override {
    for (const auto& [id, clips] : sources_) {
      if (clips) {
        clips->interrupt(nullptr);
      }
    }
    sources_.clear();
    saver_.close();
  }

  std::optional<SinkStatus> status() const override { return saver_.status(); }

 private:
  // With nothing drawn on it, one picture serves all of a frame's events.
  std::string name_picture(const Source& source, const result::Event& event) {
    if (options_.draw || frame_picture_.empty()) {
      frame_picture_ = evidence_path(source.name, event, EvidenceKind::picture);
      saver_.expect_file();
    }
    return frame_picture_;
  }

  // Null for a source that saves none.
  SourceClips* clips_of(const Source& source) {
    const auto [entry, is_new] = sources_.try_emplace(source.id);
    // The saver refuses what was open, and no later clip may reach back into this time.
    const bool is_private = source.is_private();
    if (is_private && entry->second) {
      std::exchange(entry->second, nullptr)->interrupt(nullptr);
    }
    // A camera's rules may be edited to want clips. A file has by then been read too far ahead.
    const bool can_start =
        source.packets && (is_new || (source.when_full == WhenFull::drop && !entry->second));
    if (can_start && !is_private && evidence_wanted(source.rules).clip) {
      entry->second = std::make_unique<SourceClips>(source, options_, saver_);
    } else if (is_new && source.packets) {
      // A file's feed keeps everything until it has had a subscriber.
      static_cast<void>(source.packets->subscribe([](const video::SharedPacket& /*packet*/) {}));
    }
    return entry->second.get();
  }

  EvidenceOptions options_;
  EvidenceSaver saver_;
  std::map<std::size_t, std::unique_ptr<SourceClips>> sources_;
  std::string frame_picture_;  // The last that was named for the coming result.
};

}  // namespace

result::Evidence evidence_wanted(const result::RuleOptions& rules) {
  result::Evidence wanted;
  const auto add = [&](const auto& list) {
    for (const auto& rule : list) {
      wanted.picture = wanted.picture || rule.evidence.picture;
      wanted.clip = wanted.clip || rule.evidence.clip;
    }
  };
  add(rules.zones);
  add(rules.lines);
  return wanted;
}

std::unique_ptr<Sink> make_evidence_sink(const EvidenceOptions& options,
                                         const std::filesystem::path& state_folder) {
  if (options.folder.empty()) {
    // A fault shows when the first file is saved.
    std::ignore = make_state_folder(state_folder, "evidence");
  }
  make_state_folder_if_it_holds(state_folder, options.folder);
  return std::make_unique<EvidenceSink>(options, evidence_folder(options, state_folder));
}

}  // namespace saccade::sink
