#include "video/file/demuxer.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <limits>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/secrets/passwords.h"
#include "base/text.h"
#include "video/file/reader.h"
#include "video/file/truncation.h"
#include "video/image/formats.h"
#include "video/libav/stream_choice.h"
#include "video/network/http_body.h"
#include "video/network/network_faults.h"
#include "video/split/segment_cutter.h"

namespace saccade::video {
namespace {

namespace fs = std::filesystem;

constexpr int most_failed_reads = 1000;
constexpr const char* truncated_cause = "the file is truncated: it ends in the middle of its data";
constexpr const char* unknown_cause = "the file is not a video or a picture in any known format";

std::int64_t checked_size(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) {
    // The config's folder may stand before it, and its password has been masked.
    const bool is_mistyped =
        starts_like_url(path) || path.find(":/") != path.npos || path.find("***") != path.npos;
    throw Error("cannot open the file: " + error.message() +
                (is_mistyped ? "; a camera's URL starts with its scheme, as in rtsp://" : ""));
  }
  if (fs::is_directory(status)) {
    // A folder stays among the sources only when it has no files to stand for.
    const fs::directory_iterator listing(path, error);
    throw Error(error ? "cannot list the folder: " + error.message()
                      : "the folder holds no videos or pictures");
  }
  if (!fs::is_regular_file(status)) {
    return 0;
  }
  const std::uintmax_t size = fs::file_size(path, error);
  if (size == 0) {
    throw Error("the file is empty");
  }
  return error ? 0 : static_cast<std::int64_t>(size);
}

bool holds_text(const std::string& path) {
  std::array<char, 1024> head{};
  std::ifstream file(path, std::ios::binary);
  file.read(head.data(), head.size());
  const std::string_view start(head.data(), file.gcount());
  const auto is_text = [](unsigned char byte) {
    return byte >= ' ' || (byte >= '\t' && byte <= '\r');
  };
  return start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff") ||
         (!start.empty() && std::all_of(start.begin(), start.end(), is_text));
}

int poll_interrupt(void* function) noexcept {
  const auto& interrupted = *static_cast<const std::function<bool()>*>(function);
  try {
    return interrupted && interrupted() ? 1 : 0;
  } catch (...) {
    return 1;
  }
}

bool is_mp4_format(std::string_view name) {
  return name.starts_with("mov,");
}

struct Probe {
  const AVInputFormat* format = nullptr;  // Null when nothing fits.
  bool by_name_only = false;
  bool is_heif = false;
};

// Probing leaves the file's first bytes in libav's buffer, so even a pipe can go back.
Probe probe_signature(AVIOContext& file) {
  constexpr int signature_size = 32;
  std::array<unsigned char, signature_size + AVPROBE_PADDING_SIZE> head{};
  avio_read(&file, head.data(), signature_size);
  avio_seek(&file, 0, SEEK_SET);
  if (is_heif({reinterpret_cast<const char*>(head.data()), signature_size})) {
    return {.format = av_find_input_format("image2"), .is_heif = true};
  }
  // In PPM and its kin any blank may follow the signature, but libav looks for a line's end.
  if (head[0] == 'P' && head[1] >= '1' && head[1] <= '6' && (head[2] == ' ' || head[2] == '\t')) {
    head[2] = '\n';
  }
  const AVProbeData data{.filename = "", .buf = head.data(), .buf_size = signature_size};
  int score = AVPROBE_SCORE_EXTENSION;
  const AVInputFormat* format = av_probe_input_format2(&data, 1, &score);
  return {format != nullptr && is_picture_format(format->name) ? format : nullptr};
}

Probe probe_format(AVIOContext& file, const std::string& path) {
  // libav would take "%d" or "*" in the real name for a sequence of pictures.
  std::string extension = lower_case(fs::path(path).extension().string());
  if (extension.find_first_of("%*?{[") != std::string::npos) {
    extension.clear();
  }
  const AVInputFormat* format = nullptr;
  const int score =
      av_probe_input_buffer2(&file, &format, ("input" + extension).c_str(), nullptr, 0, 0);
  if (score < 0) {
    return {};
  }
  // Phones append depth and gain maps to a photo, which these two would give as further frames.
  const std::string_view name = format->name;
  if ((name == "jpeg_pipe" || name == "mjpeg") && (extension == ".jpg" || extension == ".jpeg")) {
    return {av_find_input_format("image2")};
  }
  if (name == "jpeg_pipe" && (extension == ".mjpg" || extension == ".mjpeg")) {
    return {av_find_input_format("mjpeg")};
  }
  // libav takes HEIC for a broken MP4, and some uncompressed pixels for sound.
  if (name != "apng" && name != "mjpeg") {
    if (const Probe picture = probe_signature(file); picture.format != nullptr) {
      return picture;
    }
  }
  return {format, score <= 1};
}

// libav can render a text file as a video of a terminal.
bool renders_text(AVCodecID codec) {
  return codec == AV_CODEC_ID_ANSI || codec == AV_CODEC_ID_BINTEXT || codec == AV_CODEC_ID_XBIN ||
         codec == AV_CODEC_ID_IDF;
}

// Probing decodes several frames on the CPU, so it is left out where the header says enough.
bool needs_probing(const AVFormatContext& input) {
  const std::string_view name = input.iformat->name;
  const AVStream* video = best_video(input);
  if (video == nullptr || video->codecpar->codec_id == AV_CODEC_ID_NONE) {
    return true;
  }
  // MPEG-4's size is not in the header, and NVDEC needs it before the first packet.
  return name != "image2" &&
         !(is_picture_format(name) && is_for_libvips(video->codecpar->codec_id)) &&
         !(is_mp4_format(name) && video->nb_frames > 0 && video->codecpar->width > 0);
}

// Only its extension is of any use, and a photo's is known by its type too.
std::string name_for(const std::string& url, const HttpHeaders& headers) {
  const std::string extension =
      fs::path(url.substr(0, url.find_first_of("?#"))).extension().string();
  const bool is_photo = headers.type == "image/jpeg" && !lower_case(extension).starts_with(".mj");
  return "remote" + (is_photo ? ".jpg" : extension);
}

std::optional<CameraError> fault_of(HttpBody& body) {
  return body.access().fault() ? body.access().fault() : body.fault();
}

}  // namespace

Demuxer::Demuxer(std::string path, std::function<bool()> interrupted,
                 std::shared_ptr<HttpBody> body)
    : path_(std::move(path)), interrupted_(std::move(interrupted)), body_(std::move(body)) {
  route_libav_log();
  if (body_) {
    path_ = name_for(path_, body_->headers());
  } else {
    size_ = checked_size(path_);
  }
  open_container();
  choose_stream();
}

void Demuxer::open_file(const AVIOInterruptCB& interrupt) {
  if (body_) {
    body_bytes_ = body_->open();
    file_ = body_bytes_.get();
    size_ = std::max<std::int64_t>(avio_size(file_), 0);
    body_->access().await_description();
    return;
  }
  std::error_code absent;
  if (fs::is_fifo(path_, absent) || fs::is_character_file(path_, absent) ||
      fs::is_socket(path_, absent)) {
    file_ = pipe_.emplace(path_, interrupt).context();
    return;
  }
  check_libav(avio_open2(&file_, file_url(path_).c_str(), AVIO_FLAG_READ, &interrupt, nullptr),
              "open the file");
  opened_file_.reset(file_);
}

void Demuxer::open_container() {
  const std::string url = file_url(path_);
  const AVIOInterruptCB interrupt =
      body_ ? body_->access().callback() : AVIOInterruptCB{poll_interrupt, &interrupted_};
  open_file(interrupt);
  const Probe probe = probe_format(*file_, path_);
  if (probe.format == nullptr && file_->error < 0) {
    refuse("cannot read the file: " + libav_message(file_->error));
  }
  format_ = probe.format;
  if (format_ == nullptr) {
    refuse(unknown_cause);
  }

  AvOptions options;
  options.set("pattern_type", "none");
  // A playlist on disk may name other files, but must not make us reach the network. A recording on
  // the network may name nothing.
  options.set("protocol_whitelist", body_ ? "none" : "file,crypto,data");
  options.set("format_whitelist", body_ ? NetworkAccess::formats() : nullptr);
  AVFormatContext* input = allocated(avformat_alloc_context());
  input->pb = file_;
  input->flags |= AVFMT_FLAG_CUSTOM_IO;
  input->interrupt_callback = interrupt;
  if (probe.is_heif) {
    input->video_codec_id = heif_codec;
  }
  const LoggedErrors errors;
  const int status = avformat_open_input(&input, url.c_str(), format_, options.address());
  input_.reset(input);
  if (status < 0 && probe.by_name_only) {
    refuse(unknown_cause);
  }
  if (status < 0 && errors.mention("moov atom not found")) {
    refuse("the file has no index (moov atom): its recording or its copy was cut short", true);
  }
  if (status < 0) {
    refuse(truncated() ? truncated_cause
                       : "the file's header is damaged: " + errors.first_or(libav_message(status)),
           true);
  }
}

// The readers of Matroska and FLV skip what they cannot parse, and say so only in the log.
LogWatch Demuxer::watch_for_damage() {
  return LogWatch([this](void* speaker, int level, std::string_view /*format*/) {
    met_damage_ = met_damage_ || (speaker == input_.get() && level <= AV_LOG_ERROR);
  });
}

void Demuxer::choose_stream() {
  // Probing adds what libav's parsers guess, which they also say of some progressive video.
  const AVStream* stated = best_video(*input_);
  const bool interlaced = stated != nullptr && stated->codecpar->field_order > AV_FIELD_PROGRESSIVE;
  // libav finds the end of these pictures by the file's size, or for PNG by probing's parser.
  const bool lacks_size = pipe_ && stated != nullptr && is_picture_format(format_->name) &&
                          is_for_libvips(stated->codecpar->codec_id);
  if (lacks_size && stated->codecpar->codec_id != AV_CODEC_ID_PNG) {
    refuse(
        "a picture of this format cannot be read from a pipe; name the file, or send JPEG or PNG");
  }
  if (lacks_size || needs_probing(*input_)) {
    const LogWatch watch = watch_for_damage();
    probe_streams(*input_);
  }
  const std::span streams(input_->streams, input_->nb_streams);
  AVStream* video = best_video(*input_);
  if (video == nullptr && std::any_of(streams.begin(), streams.end(), is_cover)) {
    refuse("the file has no video, only cover art");
  }
  if (video == nullptr) {
    const bool is_cut = truncated();
    refuse(is_cut ? truncated_cause : "the file has no video stream", is_cut);
  }
  if (renders_text(video->codecpar->codec_id)) {
    refuse(unknown_cause);
  }
  keep_only(*input_, *video);
  stream_index_ = video->index;
  stream_ = describe_stream(*input_, *video);
  stream_.interlaced = interlaced && video == stated;
  if (stream_.clock_may_jump) {
    measure_sparse_rate();
  }
}

// In MPEG's containers a stamp need come only every 0.7 s, and libav's guess at the rate then
// counts stamps rather than frames. Probing has already read these packets.
void Demuxer::measure_sparse_rate() {
  constexpr std::size_t most_ahead = 64;
  constexpr std::size_t enough_in_a_row = 8;
  std::optional<std::size_t> last;  // The last packet that has a stamp.
  for (std::size_t index = 0;
       index < (is_sparse_ ? most_ahead : enough_in_a_row) && read_ahead_to(index); ++index) {
    const AVPacket& packet = *read_ahead_[index];
    if (packet.dts == AV_NOPTS_VALUE) {
      is_sparse_ = true;
      continue;
    }
    // Each field of interlaced video may be a packet of its own.
    if (last && index > *last + 1 && packet.dts > read_ahead_[*last]->dts &&
        stream_.parameters->field_order <= AV_FIELD_PROGRESSIVE) {
      const auto ticks =
          static_cast<double>(packet.dts) - static_cast<double>(read_ahead_[*last]->dts);
      stream_.frame_rate = static_cast<double>(index - *last) / ticks / av_q2d(stream_.time_base);
      return;
    }
    last = index;
  }
  if (const AVRational mean = input_->streams[stream_index_]->avg_frame_rate;
      is_sparse_ && mean.num > 0 && mean.den > 0) {
    stream_.frame_rate = av_q2d(mean);
  }
}

// Whether there is a packet at that place. When a frame's start code lies across two of the
// container's packets, libav gives it the stamp of the next frame, so that one is read too.
bool Demuxer::read_ahead_to(std::size_t index) {
  while (read_ahead_.size() < index + (is_sparse_ ? 2 : 1) && !has_ended_ &&
         read_from_file() != nullptr) {
    if (is_sparse_ && !read_ahead_.empty() && read_ahead_.back()->dts == packet_->dts &&
        read_ahead_.back()->pos == packet_->pos) {
      read_ahead_.back()->pts = read_ahead_.back()->dts = AV_NOPTS_VALUE;
    }
    read_ahead_.push_back(std::exchange(packet_, make_packet()));
  }
  return index < read_ahead_.size();
}

std::optional<Demuxer::Skip> Demuxer::skip_to(double seconds) {
  // The index has times of decoding, and a frame is shown less than this many seconds later.
  constexpr double reordering = 4;
  constexpr int deepest_reordering = 32;
  AVStream& video = *input_->streams[stream_index_];
  if (!is_mp4_format(format_->name) || video.nb_frames == 0 || !is_complete() ||
      !can_be_cut(*video.codecpar) || seconds <= reordering) {
    return std::nullopt;
  }
  Skip skip{.first_stamp = std::numeric_limits<std::int64_t>::max()};
  for (std::size_t index = 0, shown = 0; shown < deepest_reordering; ++index) {
    if (!read_ahead_to(index)) {
      return std::nullopt;
    }
    if ((read_ahead_[index]->flags & AV_PKT_FLAG_DISCARD) == 0) {
      skip.first_stamp = std::min(skip.first_stamp, read_ahead_[index]->pts);
      ++shown;
    }
  }
  const double ticks = std::min((seconds - reordering) / av_q2d(video.time_base), 1e18);
  int place = av_index_search_timestamp(&video, skip.first_stamp + static_cast<std::int64_t>(ticks),
                                        AVSEEK_FLAG_BACKWARD);
  if (place <= std::ssize(read_ahead_) || met_damage_) {
    return std::nullopt;
  }
  seek(avformat_index_get_entry(&video, place)->timestamp);
  const AVPacket* key = read_ahead_to(0) ? read_ahead_.front().get() : nullptr;
  while (key != nullptr && place >= 0 && avformat_index_get_entry(&video, place)->pos != key->pos) {
    --place;
  }
  if (key == nullptr || place <= 0 || !starts_afresh(*key, *video.codecpar) ||
      (key->flags & AV_PKT_FLAG_DISCARD) != 0) {
    seek(avformat_index_get_entry(&video, 0)->timestamp);
    return std::nullopt;
  }
  while (place-- > 0) {
    skip.frames += (avformat_index_get_entry(&video, place)->flags & AVINDEX_DISCARD_FRAME) == 0;
  }
  // Those that are shown before the keyframe need the group before it.
  while (video.codecpar->codec_id == AV_CODEC_ID_HEVC && read_ahead_to(1) &&
         read_ahead_[1]->pts < key->pts) {
    skip.frames += (read_ahead_[1]->flags & AV_PKT_FLAG_DISCARD) == 0 ? 1 : 0;
    read_ahead_.erase(read_ahead_.begin() + 1);
  }
  return skip;
}

void Demuxer::seek(std::int64_t stamp) {
  read_ahead_.clear();
  has_ended_ = false;
  check_libav(av_seek_frame(input_.get(), stream_index_, stamp, AVSEEK_FLAG_BACKWARD),
              "seek in the file");
}

AVPacket* Demuxer::read() {
  if (is_sparse_ ? !read_ahead_to(0) : read_ahead_.empty()) {
    return has_ended_ ? nullptr : read_from_file();
  }
  packet_ = std::move(read_ahead_.front());
  read_ahead_.pop_front();
  return packet_.get();
}

AVPacket* Demuxer::read_from_file() {
  if (body_) {
    body_->access().await_video();
  }
  const LogWatch watch = watch_for_damage();
  for (int failures = 0; failures < most_failed_reads;) {
    av_packet_unref(packet_.get());
    const std::int64_t before = avio_tell(file_);
    end_status_ = av_read_frame(input_.get(), packet_.get());
    if (end_status_ == AVERROR_INVALIDDATA || end_status_ == AVERROR(EAGAIN)) {
      met_damage_ = met_damage_ || end_status_ == AVERROR_INVALIDDATA;
      failures += avio_tell(file_) > before ? 0 : 1;
    } else if (end_status_ < 0) {
      break;
    } else if (packet_->stream_index == stream_index_ && packet_->size > 0) {
      note_corruption();
      met_damage_ |= holes_.has_hole(stream_.parameters->codec_id, *packet_);
      position_ = std::max(position_.load(), packet_->pos + packet_->size);
      return packet_.get();
    }
  }
  met_damage_ |= end_status_ == AVERROR_EOF &&
                 holes_.misses_data(*input_->iformat, *input_->streams[stream_index_]);
  position_ = size_;
  has_ended_ = true;
  return nullptr;
}

// libav also calls a packet corrupt just before the seam of two joined transport streams. There a
// keyframe follows at once, and nothing is lost.
void Demuxer::note_corruption() {
  constexpr int seam_packets = 3;
  const bool corrupt = (packet_->flags & AV_PKT_FLAG_CORRUPT) != 0;
  last_packet_short_ = corrupt && !stream_.clock_may_jump;
  if ((packet_->flags & AV_PKT_FLAG_KEY) != 0) {
    packets_until_damage_ = 0;
  } else if (packets_until_damage_ > 0) {
    --packets_until_damage_;
    met_damage_ = met_damage_ || packets_until_damage_ == 0;
  }
  if (corrupt && packets_until_damage_ == 0) {
    packets_until_damage_ = seam_packets;
  }
}

void Demuxer::check_end() const {
  if (const std::optional<CameraError> fault = body_ ? fault_of(*body_) : std::nullopt) {
    throw Error(fault->what());
  }
  if (file_->error < 0) {
    throw Error("cannot read the file: " + libav_message(file_->error));
  }
  if (last_packet_short_ || truncated()) {
    throw DamagedFile(truncated_cause);
  }
  if (end_status_ != AVERROR_EOF) {
    throw DamagedFile("cannot read the file to its end: " + libav_message(end_status_));
  }
}

std::optional<double> Demuxer::progress() const {
  if (size_ == 0) {
    return std::nullopt;
  }
  return std::min(static_cast<double>(position_) / static_cast<double>(size_), 1.0);
}

bool Demuxer::truncated() const {
  if (size_ == 0 || body_) {
    return false;
  }
  std::ifstream file(path_, std::ios::binary);
  return is_truncated(file, format_->name);
}

// libav goes by the extension when the contents tell it nothing, and then blames that format.
void Demuxer::refuse(const std::string& cause, bool damaged) const {
  if (body_) {
    throw fault_of(*body_).value_or(
        cause == unknown_cause ? not_video() : CameraError(CameraFault::no_video, redact(cause)));
  }
  if (pipe_ && pipe_->fault() != nullptr) {
    throw Error(pipe_->fault());
  }
  const bool playlist = format_ != nullptr && (std::string_view(format_->name) == "hls" ||
                                               std::string_view(format_->name) == "concat");
  if (size_ > 0 && !playlist && holds_text(path_)) {
    throw Error("it is a text file, not a video or a picture");
  }
  if (damaged) {
    throw DamagedFile(cause);
  }
  throw Error(cause);
}

}  // namespace saccade::video
