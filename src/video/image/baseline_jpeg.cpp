#include "video/image/baseline_jpeg.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <string>

#include "video/image/turbo_jpeg.h"

namespace saccade::video {
namespace {

constexpr int baseline_frame = 0xc0;
constexpr int huffman_tables = 0xc4;
constexpr int first_restart = 0xd0;
constexpr int end_of_image = 0xd9;
constexpr int start_of_scan = 0xda;
constexpr int quantisation_tables = 0xdb;
constexpr int restart_interval = 0xdd;
constexpr int comment = 0xfe;
constexpr std::string_view start_of_image = "\xff\xd8";

constexpr int longest_code = 16;
constexpr std::size_t most_intervals = 1 << 16;
constexpr std::size_t most_coded_bytes = 1 << 24;
constexpr std::size_t least_chunk = 128;

// Past the end it is 0.
int byte_at(std::string_view bytes, std::size_t at) {
  return at < bytes.size() ? static_cast<std::uint8_t>(bytes[at]) : 0;
}

std::size_t word_at(std::string_view bytes, std::size_t at) {
  return byte_at(bytes, at) << 8 | byte_at(bytes, at + 1);
}

std::size_t divide_up(std::size_t whole, std::size_t part) {
  return (whole + part - 1) / part;
}

bool is_metadata(int marker) {
  return (marker & 0xf0) == 0xe0 || marker == comment;
}

// A table is the number of codes of each length, and then their symbols. Each code is visited with
// the range of 16 bits that start with it. False for a table that libjpeg or CodeTable cannot take.
template <typename Visit>
bool for_each_code(std::string_view table, Visit visit) {
  std::uint32_t first = 0;
  std::size_t symbol = longest_code;
  for (int length = 1; length <= longest_code; ++length) {
    for (int left = byte_at(table, length - 1); left > 0; --left) {
      const std::uint32_t last = first + (1 << (longest_code - length)) - 1;
      if (last >= 0xffff ||
          (length > jpeg::CodeTable::short_bits && first < jpeg::CodeTable::long_codes)) {
        return false;
      }
      visit(first, last, length, byte_at(table, symbol++));
      first = last + 1;
    }
  }
  return true;
}

jpeg::Code meaning(int length, int symbol, bool is_ac) {
  const int run = symbol >> 4;
  const int size = symbol & 15;
  const bool is_valid = is_ac ? size <= 10 && (size > 0 || run == 0 || run == 15) : symbol <= 11;
  if (!is_valid) {
    return {};
  }
  return {static_cast<std::uint8_t>(length + size),
          static_cast<std::uint8_t>(is_ac && symbol == 0 ? 0 : run + 1)};
}

void fill_codes(jpeg::CodeTable& to, std::string_view table, bool is_ac) {
  for_each_code(table, [&](std::uint32_t first, std::uint32_t last, int length, int symbol) {
    std::fill(to.codes.begin() + jpeg::CodeTable::index_of(first),
              to.codes.begin() + jpeg::CodeTable::index_of(last) + 1,
              meaning(length, symbol, is_ac));
  });
}

std::uint8_t* copy_unstuffed(std::string_view stuffed, std::uint8_t* to) {
  while (!stuffed.empty()) {
    const std::size_t size = std::min(stuffed.find('\xff'), stuffed.size() - 1) + 1;
    to = std::copy_n(reinterpret_cast<const std::uint8_t*>(stuffed.data()), size, to);
    stuffed.remove_prefix(std::min(size + 1, stuffed.size()));
  }
  return to;
}

}  // namespace

std::optional<BaselineJpeg> BaselineJpeg::parse(std::string_view bytes) {
  BaselineJpeg jpeg;
  if (!jpeg.read_header(bytes) || !jpeg.find_intervals()) {
    return std::nullopt;
  }
  return jpeg;
}

bool BaselineJpeg::read_header(std::string_view bytes) {
  if (!bytes.starts_with(start_of_image)) {
    return false;
  }
  segments_.push_back(start_of_image);
  bytes.remove_prefix(start_of_image.size());
  for (int marker = 0; marker != start_of_scan;) {
    marker = byte_at(bytes, 1);
    const std::size_t size = 2 + word_at(bytes, 2);
    if (byte_at(bytes, 0) != 0xff || size < 4 || size > bytes.size() ||
        !read_segment(marker, bytes.substr(4, size - 4))) {
      return false;
    }
    if (!is_metadata(marker)) {
      segments_.push_back(bytes.substr(0, size));
    }
    bytes.remove_prefix(size);
  }
  data_ = bytes;
  return true;
}

bool BaselineJpeg::read_segment(int marker, std::string_view body) {
  switch (marker) {
    case baseline_frame:
      return components_.empty() && read_frame(body);
    case huffman_tables:
      return read_huffman_tables(body);
    case quantisation_tables:
      return read_quantisation_tables(body);
    case restart_interval:
      restart_interval_ = word_at(body, 0);
      return body.size() == 2;
    case start_of_scan:
      return add_standard_tables() && read_scan_header(body);
    default:
      return is_metadata(marker);
  }
}

bool BaselineJpeg::read_huffman_tables(std::string_view body) {
  while (!body.empty()) {
    const int name = byte_at(body, 0);
    const bool is_ac = name >> 4 == 1;
    body.remove_prefix(1);
    std::size_t size = longest_code;
    bool has_wide_dc = false;
    const auto count = [&](std::uint32_t, std::uint32_t, int, int symbol) {
      ++size;
      has_wide_dc |= !is_ac && symbol > 15;
    };
    if ((name & ~0x11) != 0 || !for_each_code(body, count) || has_wide_dc || size > body.size()) {
      return false;
    }
    huffman_tables_[(is_ac ? 2 : 0) + (name & 1)] = body.substr(0, size);
    body.remove_prefix(size);
  }
  return true;
}

bool BaselineJpeg::read_quantisation_tables(std::string_view body) {
  constexpr std::size_t size = 1 + jpeg::coefficients;
  for (; body.size() >= size && byte_at(body, 0) < 4; body.remove_prefix(size)) {
    has_quantisation_[byte_at(body, 0)] = true;
  }
  return body.empty();
}

bool BaselineJpeg::read_frame(std::string_view body) {
  const std::size_t count = byte_at(body, 5);
  if (byte_at(body, 0) != 8 || (count != 1 && count != 3) || body.size() != 6 + 3 * count) {
    return false;
  }
  components_ = body.substr(6);
  const int luma = byte_at(components_, 1);
  const int chroma = byte_at(components_, 4);
  const auto is_one_or_two = [](int factors) {
    return factors == 0x11 || factors == 0x12 || factors == 0x21 || factors == 0x22;
  };
  // FFmpeg writes 4:4:4 and 4:2:2 with two rows of chroma blocks in each MCU.
  const bool is_usual = count == 1 ? luma == 0x11
                                   : is_one_or_two(luma) && chroma == byte_at(components_, 7) &&
                                         (chroma == 0x11 || (chroma == 0x12 && (luma & 15) == 2));
  if (!is_usual) {
    return false;
  }
  planes_ = {.width = static_cast<int>(word_at(body, 3)),
             .height = static_cast<int>(word_at(body, 1)),
             .chroma_shift_x = luma >> 4 > chroma >> 4 ? 1 : 0,
             .chroma_shift_y = (luma & 15) > (chroma & 15) ? 1 : 0,
             .is_grey = count == 1};
  mcus_ = divide_up(planes_.width, 8 * (luma >> 4)) * divide_up(planes_.height, 8 * (luma & 15));
  // With no metadata to say otherwise, a decoder takes components named R, G and B for those.
  return mcus_ > 0 && components_[0] != 'R';
}

bool BaselineJpeg::read_scan_header(std::string_view body) {
  constexpr std::string_view every_coefficient("\0\x3f\0", 3);
  const std::size_t count = byte_at(body, 0);
  if (count == 0 || 3 * count != components_.size() || body.size() != 4 + 2 * count ||
      !body.ends_with(every_coefficient)) {
    return false;
  }
  for (std::size_t index = 0; index < count; ++index) {
    const std::string_view component = components_.substr(3 * index, 3);
    const int tables = byte_at(body, 2 + 2 * index);
    const int dc = tables >> 4;
    const int ac = tables & 15;
    const int quantisation = byte_at(component, 2);
    if (body[1 + 2 * index] != component[0] || (index > 0 && body[2 * index - 1] >= component[0]) ||
        dc > 1 || ac > 1 || huffman_tables_[dc].empty() || huffman_tables_[2 + ac].empty() ||
        quantisation >= 4 || !has_quantisation_[quantisation]) {
      return false;
    }
    const int factors = byte_at(component, 1);
    for (int left = (factors >> 4) * (factors & 15); left > 0; --left) {
      table_choices_ |= (dc | ac << 1) << 2 * blocks_in_mcu_++;
    }
  }
  return true;
}

bool BaselineJpeg::add_standard_tables() {
  if (!std::ranges::all_of(huffman_tables_, &std::string_view::empty)) {
    return true;
  }
  static const std::string example = jpeg_with_standard_tables();
  BaselineJpeg standard;
  standard.read_header(example);
  huffman_tables_ = standard.huffman_tables_;
  for (const std::string_view segment : standard.segments_) {
    if (byte_at(segment, 1) == huffman_tables) {
      segments_.push_back(segment);
    }
  }
  return !huffman_tables_[0].empty();
}

bool BaselineJpeg::find_intervals() {
  const std::size_t count = restart_interval_ == 0 ? 1 : divide_up(mcus_, restart_interval_);
  if (count > most_intervals) {
    return false;
  }
  std::size_t begin = 0;
  for (std::size_t index = 0; index < count; ++index) {
    std::size_t stuffing = 0;
    std::size_t end = data_.find('\xff', begin);
    for (; end < data_.size() - 1 && data_[end + 1] == '\0'; end = data_.find('\xff', end + 2)) {
      ++stuffing;
    }
    const int marker =
        index + 1 == count ? end_of_image : first_restart + static_cast<int>(index % 8);
    if (end == data_.npos || end == begin || byte_at(data_, end + 1) != marker) {
      return false;
    }
    intervals_.push_back({data_.substr(begin, end - begin), end - begin - stuffing});
    coded_size_ += intervals_.back().size;
    begin = end + 2;
  }
  data_ = data_.substr(0, begin);
  return coded_size_ <= most_coded_bytes;
}

std::size_t BaselineJpeg::file_size() const {
  std::size_t size = data_.size();
  for (const std::string_view segment : segments_) {
    size += segment.size();
  }
  return size;
}

void BaselineJpeg::write_file(std::uint8_t* to) const {
  char* next = reinterpret_cast<char*>(to);
  for (const std::string_view segment : segments_) {
    next += segment.copy(next, segment.size());
  }
  data_.copy(next, data_.size());
}

std::size_t BaselineJpeg::chunk_size() const {
  return std::max(least_chunk, divide_up(coded_size_, jpeg::check_threads));
}

std::size_t BaselineJpeg::chunk_count() const {
  std::size_t count = 0;
  for (const Interval& interval : intervals_) {
    count += divide_up(interval.size, chunk_size());
  }
  return count;
}

std::size_t BaselineJpeg::scan_size() const {
  return sizeof(jpeg::Scan) + chunk_count() * sizeof(jpeg::Chunk) + coded_size_ + jpeg::scan_slack;
}

void BaselineJpeg::write_scan(std::uint8_t* to) const {
  jpeg::Scan& scan = *std::construct_at(reinterpret_cast<jpeg::Scan*>(to));
  for (std::size_t index = 0; index < scan.tables.size(); ++index) {
    fill_codes(scan.tables[index], huffman_tables_[index], index >= 2);
  }
  scan.table_choices = table_choices_;
  // Where all blocks have the same codes, readers would never agree on which block they are in.
  scan.blocks_in_mcu = table_choices_ == 0 ? 1 : blocks_in_mcu_;
  scan.chunk_count = static_cast<int>(chunk_count());

  auto* chunk = reinterpret_cast<jpeg::Chunk*>(&scan + 1);
  auto* const coded = reinterpret_cast<std::uint8_t*>(chunk + scan.chunk_count);
  const auto chunk_bits = static_cast<std::uint32_t>(8 * chunk_size());
  std::uint8_t* next = coded;
  std::size_t mcus_left = mcus_;
  for (const Interval& interval : intervals_) {
    const auto begin = static_cast<std::uint32_t>(8 * (next - coded));
    next = copy_unstuffed(interval.stuffed, next);
    const auto padded_end = static_cast<std::uint32_t>(8 * (next - coded));
    // The padding is ones, and every code has a zero.
    const std::uint32_t end = padded_end - std::min(std::countr_one(next[-1]), 7);
    jpeg::Chunk* const first = chunk;
    for (std::uint32_t bit = begin; bit < padded_end; bit += chunk_bits) {
      std::construct_at(chunk++,
                        jpeg::Chunk{.from = {bit}, .end = std::min(bit + chunk_bits, end)});
    }
    const std::size_t mcus =
        restart_interval_ == 0 ? mcus_ : std::min(restart_interval_, mcus_left);
    mcus_left -= mcus;
    first->interval_chunks = static_cast<std::uint32_t>(chunk - first);
    first->interval_blocks = static_cast<std::uint32_t>(mcus * blocks_in_mcu_);
    first->interval_end = padded_end;
  }
  std::fill_n(next, jpeg::scan_slack, 0);
}

}  // namespace saccade::video
