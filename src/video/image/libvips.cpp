#include "video/image/libvips.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/log.h"
#include "base/shared_library.h"
#include "base/text.h"
#include "video/decode/decoder_choice.h"

namespace saccade::video {
namespace {

constexpr const char* library_name = "libvips.so.42";
constexpr int rows_at_once = 64;

// The part of libvips 8.13's ABI that is used. Its headers would take 150 packages to install.
struct Image;
struct Region;
enum BandFormat { uchar = 0, ushort = 2 };
enum Interpretation { multiband = 0, grey = 1, srgb = 22, rgb16 = 25, grey16 = 26, scrgb = 28 };
using LogHandler = void(const char* domain, int level, const char* message, void* data);

class Library {
 public:
  Library() {
    constexpr int every_level = ~0;
    find<unsigned(const char*, int, LogHandler*, void*)>("g_log_set_handler")("VIPS", every_level,
                                                                              log_message, nullptr);
    if (find<int(const char*)>("vips_init")("saccade") != 0) {
      throw Error("libvips cannot start: " + take_error());
    }
    // Each source has a thread already, and no picture is read twice.
    find<void(int)>("vips_concurrency_set")(1);
    find<void(int)>("vips_cache_set_max")(0);
    // It would also open PDF, SVG and whatever ImageMagick does.
    const auto block = find<void(const char*, int)>("vips_operation_block_set");
    block("VipsForeignLoad", 1);
    for (const char* kind : {"Png", "Tiff", "Webp", "Heif", "Jp2k", "Jxl"}) {
      block(fmt::format("VipsForeignLoad{}Buffer", kind).c_str(), 0);
    }
  }

  // All threads share libvips's messages, so this may also take those of another's picture.
  std::string take_error() const {
    const std::unique_ptr<char, void (*)(void*)> text(error_buffer_copy_(), free);
    const std::vector<std::string> lines = split_lines(text.get());
    return lines.empty() ? "no cause was given" : printable(trim(lines.front()));
  }

 private:
  static SharedLibrary open() {
    SharedLibrary library(library_name);
    if (!library) {
      throw Error(fmt::format("PNG, TIFF, WebP, HEIC and AVIF pictures need {}; install libvips",
                              library_name));
    }
    return library;
  }

  template <typename Function>
  Function* find(const char* name) const {
    auto* function = library_.find<Function>(name);
    if (function == nullptr) {
      throw Error(fmt::format("libvips has no {}; install version 8.13 or later", name));
    }
    return function;
  }

  static void log_message(const char* /*domain*/, int /*level*/, const char* message,
                          void* /*data*/) noexcept {
    try {
      log::debug("libvips: {}", message);
    } catch (...) {  // NOLINT(bugprone-empty-catch): nothing may be thrown into C.
    }
  }

  SharedLibrary library_ = open();
  char* (*error_buffer_copy_)() = find<char*()>("vips_error_buffer_copy");

 public:
  using Property = int(const Image*);
  using Operation = int(Image*, Image**, int, ...);

  void (*free)(void*) = find<void(void*)>("g_free");
  void (*unref)(void*) = find<void(void*)>("g_object_unref");
  Image* (*from_buffer)(const void*, std::size_t, const char*, ...) =
      find<Image*(const void*, std::size_t, const char*, ...)>("vips_image_new_from_buffer");
  Image* (*copy_memory)(Image*) = find<Image*(Image*)>("vips_image_copy_memory");
  Property* width = find<Property>("vips_image_get_width");
  Property* height = find<Property>("vips_image_get_height");
  Property* bands = find<Property>("vips_image_get_bands");
  Property* format = find<Property>("vips_image_get_format");
  Property* interpretation = find<Property>("vips_image_get_interpretation");
  Property* orientation = find<Property>("vips_image_get_orientation");
  Operation* colourspace = find<Operation>("vips_colourspace");
  Operation* extract_band = find<Operation>("vips_extract_band");
  int (*scale)(Image*, Image**, ...) = find<int(Image*, Image**, ...)>("vips_scale");
  Region* (*region_new)(Image*) = find<Region*(Image*)>("vips_region_new");
  void* (*region_fetch)(Region*, int, int, int, int, std::size_t*) =
      find<void*(Region*, int, int, int, int, std::size_t*)>("vips_region_fetch");
};

const Library& vips() {
  static const Library library;
  return library;
}

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(void*)>;

template <typename Object>
Owned<Object> own(Object* object, void (*release)(void*) = vips().unref) {
  if (object == nullptr) {
    throw DamagedFile(vips().take_error());
  }
  return {object, release};
}

template <typename Function, typename... Arguments>
Owned<Image> operate(Function* operation, const Owned<Image>& image, Arguments... arguments) {
  Image* result = nullptr;
  return own(operation(image.get(), &result, arguments..., nullptr) == 0 ? result : nullptr);
}

// To one band or three, of 8 or 16 bits.
Owned<Image> make_plain(Owned<Image> image) {
  constexpr std::array plain{multiband, grey, srgb, rgb16, grey16, scrgb};
  if (std::ranges::count(plain, vips().interpretation(image.get())) == 0) {
    image = operate(vips().colourspace, image, int{srgb});
  }
  const int bands = vips().bands(image.get());
  if (bands != 1 && bands != 3) {
    image = operate(vips().extract_band, image, 0, "n", bands < 3 ? 1 : 3);
  }
  // Signed, 32-bit and floating-point samples have no agreed range. Scaling reads them twice.
  if (const int format = vips().format(image.get()); format != uchar && format != ushort) {
    image = operate(vips().scale, own(vips().copy_memory(image.get())));
  }
  return image;
}

AVPixelFormat pixel_format(const Image* image) {
  const bool is_deep = vips().format(image) == ushort;
  if (vips().bands(image) == 1) {
    return is_deep ? AV_PIX_FMT_GRAY16 : AV_PIX_FMT_GRAY8;
  }
  return is_deep ? AV_PIX_FMT_RGB48 : AV_PIX_FMT_RGB24;
}

// Fetching a region decodes on the calling thread, and needs no second copy of the whole picture.
void copy_pixels(Image* image, const Layout& to) {
  const Owned<Region> region = own(vips().region_new(image));
  for (int top = 0; top < to.height; top += rows_at_once) {
    const int rows = std::min(rows_at_once, to.height - top);
    std::size_t size = 0;
    const Owned<void> strip =
        own(vips().region_fetch(region.get(), 0, top, to.width, rows, &size), vips().free);
    const std::size_t row_bytes = size / rows;
    for (int row = 0; row < rows; ++row) {
      std::memcpy(to.data[0] + std::ptrdiff_t{top + row} * to.pitch[0],
                  static_cast<const std::uint8_t*>(strip.get()) + row * row_bytes, row_bytes);
    }
  }
}

}  // namespace

LoadedPicture load_picture(std::string_view bytes, const HostFrames& frames) {
  Owned<Image> image = own(vips().from_buffer(
      bytes.data(), bytes.size(), "access=sequential,memory=true,fail_on=error", nullptr));
  const int width = vips().width(image.get());
  const int height = vips().height(image.get());
  check_size(width, height, true);
  const std::optional<Orientation> orientation =
      orientation_of_exif(vips().orientation(image.get()));
  image = make_plain(std::move(image));
  HostPicture pixels = frames.allocate(pixel_format(image.get()), width, height);
  copy_pixels(image.get(), pixels.layout);
  return {std::move(pixels), orientation.value_or(Orientation{})};
}

}  // namespace saccade::video
