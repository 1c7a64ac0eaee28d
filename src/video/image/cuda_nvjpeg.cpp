#include "video/image/cuda_nvjpeg.h"

#include <fmt/core.h>

#include <array>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/shared_library.h"

namespace saccade::video {
namespace {

// The part of nvJPEG 12's and 13's ABI that is used, so that the build needs no header.
constexpr int success = 0;
constexpr int architecture_mismatch = 7;
constexpr int hardware_backend = 3;
constexpr int planar_yuv = 1;
constexpr int full_chroma = 0;

struct Image {
  std::array<std::uint8_t*, 4> channel{};
  std::array<std::size_t, 4> pitch{};
};

class Library {
  static SharedLibrary open() {
    const std::string name = fmt::format("libnvjpeg.so.{}", CUDART_VERSION / 1000);
    SharedLibrary opened(name.c_str());
    if (!opened) {
      throw Error(name + " is missing");
    }
    return opened;
  }

  template <typename... Arguments>
  auto find(const char* name) const -> int (*)(Arguments...) {
    auto* function = library_.find<int(Arguments...)>(name);
    if (function == nullptr) {
      throw Error(fmt::format("the library is too old to have {}", name));
    }
    return function;
  }

  template <typename... Arguments>
  struct Function {
    Function(const Library* library, const char* name) : call(library->find<Arguments...>(name)) {}
    int operator()(Arguments... arguments) const { return call(arguments...); }

    int (*call)(Arguments...);
  };

  SharedLibrary library_ = open();

 public:
  Function<int, void*, void*, unsigned, void**> create{this, "nvjpegCreateEx"};
  Function<void*> destroy{this, "nvjpegDestroy"};
  Function<void*, void**> create_state{this, "nvjpegJpegStateCreate"};
  Function<void*> destroy_state{this, "nvjpegJpegStateDestroy"};
  Function<void*, void**> create_parser{this, "nvjpegJpegStreamCreate"};
  Function<void*> destroy_parser{this, "nvjpegJpegStreamDestroy"};
  Function<void*, const std::uint8_t*, std::size_t, void*> parse{this,
                                                                 "nvjpegJpegStreamParseHeader"};
  Function<void*, void*, int*> find_objection{this, "nvjpegDecodeBatchedSupported"};
  Function<void*, void*, int, int, int, int, int> reserve{this, "nvjpegDecodeBatchedPreAllocate"};
  Function<void*, void*, int, int, int> begin_batch{this, "nvjpegDecodeBatchedInitialize"};
  Function<void*, void*, const std::uint8_t* const*, const std::size_t*, Image*, cudaStream_t>
      decode_batch{this, "nvjpegDecodeBatched"};
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

void check(int status) {
  if (status == architecture_mismatch) {
    throw Error("the card has no JPEG engines");
  }
  if (status != success) {
    throw Error(fmt::format("it failed to start, with status {}", status));
  }
}

template <typename Create, typename... Arguments>
void* make(const Create& create, Arguments... arguments) {
  void* made = nullptr;
  check(create(arguments..., &made));
  return made;
}

}  // namespace

Nvjpeg::Nvjpeg()
    : handle_(make(library().create, hardware_backend, nullptr, nullptr, 0U),
              library().destroy.call),
      state_(make(library().create_state, handle_.get()), library().destroy_state.call),
      parser_(make(library().create_parser, handle_.get()), library().destroy_parser.call) {
  // Whatever the size, this makes it keep its memory from one batch to the next.
  library().reserve(handle_.get(), state_.get(), 1, 1, 1, full_chroma, planar_yuv);
}

bool Nvjpeg::supports(std::span<const std::uint8_t> file) const {
  int objection = 1;
  return library().parse(handle_.get(), file.data(), file.size(), parser_.get()) == success &&
         library().find_objection(handle_.get(), parser_.get(), &objection) == success &&
         objection == 0;
}

bool Nvjpeg::decode(std::span<const NvjpegJob> jobs, gpu::StreamView stream) const {
  std::vector<const std::uint8_t*> files;
  std::vector<std::size_t> sizes;
  std::vector<Image> images;
  for (const NvjpegJob& job : jobs) {
    files.push_back(job.file.data());
    sizes.push_back(job.file.size());
    const auto& [luma, blue, red] = job.planes.data;
    const auto pitch = static_cast<std::size_t>(job.planes.pitch);
    images.push_back({{luma, blue, red}, {pitch, pitch, pitch}});
  }
  const auto count = static_cast<int>(jobs.size());
  return library().begin_batch(handle_.get(), state_.get(), count, 1, planar_yuv) == success &&
         library().decode_batch(handle_.get(), state_.get(), files.data(), sizes.data(),
                                images.data(), stream) == success;
}

}  // namespace saccade::video
