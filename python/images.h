#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "saccade/model.h"

namespace saccade::python {

namespace nb = nanobind;

// The pictures in an array or a list of arrays, whose memory it keeps alive. Needs the GIL.
class Images {
 public:
  Images(nb::handle given, bool bgr) : bgr_(bgr) {
    if (nb::isinstance<nb::list>(given) || nb::isinstance<nb::tuple>(given)) {
      for (const nb::handle item : given) {
        add(item, false);
      }
    } else {
      add(given, true);
      is_single_ = arrays_.front().ndim() == 3;
    }
  }

  std::span<const Image> all() const { return images_; }
  bool is_single() const { return is_single_; }

 private:
  using Array = nb::ndarray<nb::ro>;

  // DLPack's number for CUDA's default stream, which is also the stream's handle.
  static constexpr std::intptr_t default_stream = 1;

  static bool is_on_gpu(int type) {
    return type == nb::device::cuda::value || type == nb::device::cuda_managed::value;
  }

  [[noreturn]] static void refuse(PyObject* type, const char* expected, nb::handle value) {
    nb::str got = nb::str("{}").format(value.type().attr("__name__"));
    if (nb::hasattr(value, "dtype") && nb::hasattr(value, "shape")) {
      got = nb::str("{} of {} with shape {}")
                .format(got, value.attr("dtype"), nb::tuple(value.attr("shape")));
    }
    PyErr_SetObject(type, nb::str("expected {}, got {}").format(expected, got).ptr());
    throw nb::python_error();
  }

  // Named a stream, the producer makes it wait for whatever is still writing the array.
  static Array open(nb::handle value) {
    const bool on_gpu = nb::hasattr(value, "__dlpack_device__") &&
                        is_on_gpu(nb::cast<int>(nb::int_(value.attr("__dlpack_device__")()[0])));
    const nb::object exported =
        on_gpu ? value.attr("__dlpack__")(nb::arg("stream") = default_stream) : nb::borrow(value);
    Array array;
    if (!nb::try_cast(exported, array, false) || !array.is_valid()) {
      refuse(PyExc_TypeError, "a numpy array or a DLPack tensor, or a list of them", value);
    }
    if (const int type = array.device_type();
        type != nb::device::cpu::value && type != nb::device::cuda_host::value && !on_gpu) {
      refuse(PyExc_TypeError, "an array in host memory, or a tensor on an NVIDIA GPU", value);
    }
    if (array.dtype() != nb::dtype<std::uint8_t>()) {
      refuse(PyExc_TypeError, "pixels of type uint8, from 0 to 255", value);
    }
    return array;
  }

  void add(nb::handle value, bool may_be_batch) {
    const Array& array = arrays_.emplace_back(open(value));
    const std::size_t first = array.ndim() == 4 && may_be_batch ? 1 : 0;
    if (array.ndim() != first + 3 || (array.shape(first) != 3 && array.shape(first + 2) != 3)) {
      refuse(PyExc_ValueError,
             may_be_batch ? "the shape (height, width, 3) or (3, height, width), or a batch of them"
                          : "the shape (height, width, 3) or (3, height, width) in a list",
             value);
    }
    const bool is_planar = array.shape(first + 2) != 3;
    const std::size_t rows = first + (is_planar ? 1 : 0);
    const auto side = [&](std::size_t axis) {
      return static_cast<int>(
          std::min<std::size_t>(array.shape(axis), std::numeric_limits<int>::max()));
    };
    const std::int64_t count = first == 0 ? 1 : side(0);
    for (std::int64_t index = 0; index < count; ++index) {
      images_.push_back(
          {.data = static_cast<const std::uint8_t*>(array.data()) + index * array.stride(0),
           .width = side(rows + 1),
           .height = side(rows),
           .row_stride = array.stride(rows),
           .pixel_stride = array.stride(rows + 1),
           .channel_stride = array.stride(is_planar ? first : first + 2),
           .bgr = bgr_,
           .on_gpu = is_on_gpu(array.device_type()),
           // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA names this stream by a number.
           .stream = reinterpret_cast<void*>(default_stream)});
    }
  }

  bool bgr_;
  bool is_single_ = false;
  std::vector<Array> arrays_;
  std::vector<Image> images_;
};

}  // namespace saccade::python
