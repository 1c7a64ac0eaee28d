// The module saccade._native, which the package's Python files wrap.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "images.h"
#include "results.h"
#include "saccade/frame_reader.h"
#include "saccade/model.h"
#include "saccade/version.h"

namespace saccade::python {
namespace {

// A path need not be UTF-8.
std::string string_of(const nb::bytes& bytes) {
  return {bytes.c_str(), bytes.size()};
}

Configuration configure(const std::optional<nb::bytes>& file, const std::optional<nb::bytes>& model,
                        const std::vector<nb::bytes>& sources,
                        std::vector<std::pair<std::string, std::string>> values) {
  Settings settings{.file = file ? std::optional(string_of(*file)) : std::nullopt,
                    .model = model ? std::optional(string_of(*model)) : std::nullopt,
                    .values = std::move(values)};
  for (const nb::bytes& source : sources) {
    settings.sources.push_back(string_of(source));
  }
  return Configuration::from_settings(settings);
}

// Python's handlers run only while it has the GIL, so that is taken for a moment.
void stop_if_interrupted() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) {
    throw nb::python_error();
  }
}

// Gives the answers, and whether the caller gave one picture rather than a list or a batch.
template <typename Network>
nb::tuple predict(const Network& network, nb::handle given, bool bgr) {
  const Images images(given, bgr);
  auto answers = [&] {
    const nb::gil_scoped_release released;
    return network.predict(images.all(), stop_if_interrupted);
  }();
  nb::list converted;
  for (auto& answer : answers) {
    converted.append(to_python(std::move(answer)));
  }
  return nb::make_tuple(converted, images.is_single());
}

nb::object next_frame(FrameReader& reader) {
  std::optional<FrameWithEvents> frame;
  {
    const nb::gil_scoped_release released;
    while (!(frame = reader.next(std::chrono::milliseconds(50))) && !reader.ended()) {
      stop_if_interrupted();
    }
  }
  return frame ? to_python(std::move(*frame)) : nb::none();
}

template <typename Network, typename... Arguments>
void bind_network(nb::module_& module, const char* name) {
  nb::class_<Network>(module, name)
      .def(nb::init<const Configuration&, Arguments...>(), nb::call_guard<nb::gil_scoped_release>())
      .def("predict", predict<Network>, nb::arg("images").none(), nb::arg("bgr"))
      .def("labels", [](const Network& network) { return list_of(network.labels(), text); })
      .def("device", &Network::device);
}

void bind_errors(nb::module_& module) {
  const nb::object config_error = nb::steal(PyErr_NewExceptionWithDoc(
      "saccade.ConfigError", "A bad config, model or source.", PyExc_ValueError, nullptr));
  module.attr("ConfigError") = config_error;
  // nanobind's own translation fails on a message that quotes a path which is not UTF-8.
  const auto translate = [](const std::exception_ptr& thrown, void* type) {
    try {
      std::rethrow_exception(thrown);
    } catch (const ConfigError& error) {
      PyErr_SetObject(static_cast<PyObject*>(type), text(error.what()).ptr());
    } catch (const std::runtime_error& error) {
      PyErr_SetObject(PyExc_RuntimeError, text(error.what()).ptr());
    }
  };
  nb::register_exception_translator(translate, config_error.inc_ref().ptr());
}

void bind(nb::module_& module) {
  module.attr("version") = std::string(version());
  bind_errors(module);
  bind_objects(module);
  nb::class_<Configuration>(module, "Configuration")
      .def_static("of", configure, nb::arg("file").none(), nb::arg("model").none(),
                  nb::arg("sources"), nb::arg("values"));
  bind_network<Model>(module, "Model");
  bind_network<Classifier, const std::string&>(module, "Classifier");
  nb::class_<FrameReader>(module, "FrameReader")
      .def(nb::init<const Configuration&>(), nb::call_guard<nb::gil_scoped_release>())
      .def("next", next_frame)
      .def("close", &FrameReader::close, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace
}  // namespace saccade::python

NB_MODULE(_native, module) {
  saccade::python::bind(module);
}
