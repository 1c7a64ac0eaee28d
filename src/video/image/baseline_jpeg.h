#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "compute/jpeg_color.h"
#include "compute/jpeg_scan.h"

namespace saccade::video {

// The parts of a JPEG of the kind that hardware decodes: 8 bits, Huffman codes, and one scan. It
// points into the bytes that it was parsed from.
class BaselineJpeg {
 public:
  // Nothing for any other kind, and for anything unusual, of which libjpeg is the judge.
  static std::optional<BaselineJpeg> parse(std::string_view bytes);

  // With no memory yet, and no pitch.
  const jpeg::Planes& planes() const { return planes_; }

  // The picture as a file of its own: without metadata, thumbnails or what follows its end, and
  // with the standard Huffman tables where it has none, as in Motion JPEG.
  std::size_t file_size() const;
  void write_file(std::uint8_t* to) const;

  // A jpeg::Scan and what follows it. `to` is aligned for that.
  std::size_t scan_size() const;
  void write_scan(std::uint8_t* to) const;

 private:
  struct Interval {
    std::string_view stuffed;
    std::size_t size = 0;  // Without the stuffing.
  };

  bool read_header(std::string_view bytes);
  bool read_segment(int marker, std::string_view body);
  bool read_huffman_tables(std::string_view body);
  bool read_quantisation_tables(std::string_view body);
  bool read_frame(std::string_view body);
  bool read_scan_header(std::string_view body);
  bool add_standard_tables();
  bool find_intervals();
  std::size_t chunk_size() const;
  std::size_t chunk_count() const;

  std::vector<std::string_view> segments_;          // Those that are kept, with their markers.
  std::string_view data_;                           // Up to the end marker, with it.
  std::array<std::string_view, 4> huffman_tables_;  // In the order of jpeg::Scan's.
  std::array<bool, 4> has_quantisation_{};
  std::string_view components_;  // Three bytes each, from the frame's header.
  jpeg::Planes planes_;
  std::size_t mcus_ = 0;
  std::size_t restart_interval_ = 0;  // In MCUs, or 0.
  int blocks_in_mcu_ = 0;
  std::uint32_t table_choices_ = 0;
  std::vector<Interval> intervals_;
  std::size_t coded_size_ = 0;  // Of all the intervals.
};

}  // namespace saccade::video
