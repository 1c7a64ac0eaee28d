#include "model/npy.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/files.h"
#include "base/storage/about_file.h"
#include "base/text.h"
#include "compute/half.h"
#include "graph/view.h"

namespace saccade::model {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::int64_t file_limit = std::int64_t{1} << 32;

struct NumberType {
  char kind = 'f';
  int bytes = 0;
};

[[noreturn]] void refuse_header() {
  throw UsageError("its header is damaged");
}

std::uint64_t read_bits(std::string_view bytes) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), bytes.size());
  return bits;
}

std::string_view take(std::string_view& bytes, std::size_t count) {
  if (bytes.size() < count) {
    throw UsageError("it is truncated");
  }
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

// The header is a Python dict literal. Gives all that follows a key's colon.
std::string_view after_key(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) {
    refuse_header();
  }
  return trim(header.substr(colon + 1));
}

NumberType parse_type(std::string_view header) {
  const std::string_view value = after_key(header, "descr");
  for (const std::string_view known :
       {"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"}) {
    if (value.size() > 4 && value[1] != '>' && value.substr(2, 2) == known &&
        value[4] == value[0]) {
      return {known[0], known[1] - '0'};
    }
  }
  throw UsageError(fmt::format("its type is {}; convert it with astype(numpy.float32)",
                               value.substr(0, std::min<std::size_t>(value.find(','), 20))));
}

graph::Shape parse_shape(std::string_view header) {
  std::string_view rest = after_key(header, "shape");
  if (!rest.starts_with('(')) {
    refuse_header();
  }
  graph::Shape shape;
  std::int64_t elements = 1;
  for (rest = trim(rest.substr(1)); !rest.starts_with(')');) {
    std::int64_t length = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), length);
    if (error != std::errc{} || length < 0 || length > file_limit / elements) {
      refuse_header();
    }
    if (length == 0) {
      throw UsageError("it holds no numbers");
    }
    shape.push_back(length);
    elements *= length;
    rest = trim(rest.substr(end - rest.data()));
    rest = trim(rest.substr(rest.starts_with(',') ? 1 : 0));
  }
  return shape;
}

float to_real(std::uint64_t bits, const NumberType& type) {
  if (type.kind == 'i') {
    const int unused = 64 - 8 * type.bytes;
    return static_cast<float>(static_cast<std::int64_t>(bits << unused) >> unused);
  }
  if (type.kind != 'f') {
    return static_cast<float>(bits);
  }
  if (type.bytes == 2) {
    return from_half(static_cast<std::uint16_t>(bits));
  }
  return type.bytes == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                         : static_cast<float>(std::bit_cast<double>(bits));
}

// numpy.save writes a transposed array in this order without being asked.
std::vector<float> from_fortran_order(const graph::Tensor& tensor) {
  graph::View view{.shape = tensor.shape,
                   .strides = graph::dense_strides({tensor.shape.rbegin(), tensor.shape.rend()})};
  std::ranges::reverse(view.strides);
  std::vector<float> values;
  values.reserve(tensor.reals.size());
  for (const std::int64_t offset : graph::offsets(view)) {
    values.push_back(tensor.reals[offset]);
  }
  return values;
}

graph::Tensor parse_npy(std::string_view bytes) {
  if (!bytes.starts_with(magic)) {
    throw UsageError("it is not a .npy file; write one array with numpy.save");
  }
  bytes.remove_prefix(magic.size());
  if (take(bytes, 2).front() != 1) {
    throw UsageError("it is not in version 1 of the format; write it with numpy.save");
  }
  const std::string_view header = take(bytes, read_bits(take(bytes, 2)));
  const NumberType type = parse_type(header);

  graph::Tensor tensor{.shape = parse_shape(header)};
  const std::int64_t count = graph::element_count(tensor.shape);
  const std::string_view data = take(bytes, count * type.bytes);
  if (!bytes.empty()) {
    throw UsageError("it has more data after its array");
  }
  tensor.reals.resize(count);
  for (std::int64_t index = 0; index < count; ++index) {
    tensor.reals[index] = to_real(read_bits(data.substr(index * type.bytes, type.bytes)), type);
  }
  if (after_key(header, "fortran_order").starts_with("True")) {
    tensor.reals = from_fortran_order(tensor);
  }
  return tensor;
}

}  // namespace

graph::Tensor read_npy(const std::filesystem::path& path) {
  const std::string bytes = read_file(path, file_limit);
  return about_file(path, [&] { return parse_npy(bytes); });
}

void write_npy(const std::filesystem::path& path, const graph::Tensor& tensor) {
  constexpr std::size_t alignment = 64;
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (";
  for (const std::int64_t length : tensor.shape) {
    header += fmt::format("{}, ", length);
  }
  header += ")}";
  // The version and the header's length take four bytes, and a line feed ends the header.
  header.append(alignment - (magic.size() + 4 + header.size() + 1) % alignment, ' ');
  header += '\n';

  AtomicFile file(path);
  file.write(magic);
  file.write(std::string{1, 0, static_cast<char>(header.size() & 0xFF),
                         static_cast<char>(header.size() >> 8)});
  file.write(header);
  file.write(
      {reinterpret_cast<const char*>(tensor.reals.data()), tensor.reals.size() * sizeof(float)});
  file.commit();
}

}  // namespace saccade::model
