// `evaluate` and `export`. They share a file because CLI11 is slow to compile.

#include <CLI/App.hpp>
#include <memory>

#include "app/commands.h"
#include "app/inputs.h"
#include "app/pipeline_flags.h"
#include "app/report_flags.h"
#include "app/run/supervision.h"
#include "base/files.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "config/override.h"
#include "pipeline/output_name.h"
#include "pipeline/sources/source_list.h"
#include "replay/evaluate/evaluation.h"
#include "replay/export/crops.h"
#include "replay/replay.h"
#include "sink/records/csv.h"
#include "sink/records/output_file.h"

namespace saccade::app {
namespace {

namespace fs = std::filesystem;
using replay::Evaluation;

// Those at which AP is usually reported.
constexpr float usual_confidence = 0.01F;
constexpr float usual_iou = 0.65F;

struct EvaluateFlags {
  std::string dataset;
  config::Flags config;
  std::optional<std::string> images;
  std::optional<std::string> source;
  std::optional<std::string> records;
  std::optional<std::string> json;
  bool overwrite = false;
};

struct ExportFlags {
  std::string records;
  std::optional<std::string> format;
  std::optional<std::string> output;
  config::Flags config;
  bool overwrite = false;
};

// The config's model on these sources, with none of its outputs, tracking or second stages.
service::ServiceOptions detection_only(const config::Config& config,
                                       std::vector<pipeline::SourceOptions> sources,
                                       std::shared_ptr<sink::Sink> sink) {
  service::ServiceOptions options{.config = {.model = config.model,
                                             .device = config.device,
                                             .pipeline = config.pipeline,
                                             .sources = std::move(sources),
                                             .more_devices = config.more_devices},
                                  .sinks = {std::move(sink)}};
  options.config.sinks.clear();
  options.config.tracker.enabled = false;
  options.config.tracker.weak_confidence = config.tracker.weak_confidence;
  options.state_folder = config::find_state_folder(config, {});
  return options;
}

// Whether all went well. Faults are logged.
bool run_to_end(service::ServiceOptions options) {
  service::Service service(std::move(options));
  Supervisor supervisor(service, {.shows_progress = log::on_terminal()});
  supervisor.wait_for_reason_to_stop();
  supervisor.stop_and_drain();
  return service.finish() && !supervisor.met_fault();
}

void write_whole(const fs::path& path, std::string_view text) {
  sink::OutputFile file(path);
  file.write(text);
  file.close();
}

class ScoringSink final : public sink::Sink {
 public:
  explicit ScoringSink(Evaluation& evaluation) : evaluation_(evaluation) {}

  // One for each picture, with the region and tiles of `like`.
  std::vector<pipeline::SourceOptions> list_pictures(const pipeline::SourceOptions& like) {
    std::vector<pipeline::SourceOptions> sources;
    for (const replay::LabelledPicture& picture : evaluation_.dataset().pictures) {
      if (std::error_code absent; !fs::is_regular_file(picture.path, absent)) {
        throw UsageError(fmt::format("the data set's picture {} is missing", picture.path));
      }
      sources.push_back({.name = picture.path,
                         .url = fs::absolute(picture.path).string(),
                         .max_frames = 1,
                         .region = like.region,
                         .tiles = like.tiles});
    }
    sources = pipeline::expand_sources(sources);
    for (const pipeline::SourceOptions& source : sources) {
      pictures_.emplace(source.name, pictures_.size());
    }
    return sources;
  }

  void write(const result::FrameResult& result) override {
    const Picture& picture = result.frame.picture;
    evaluation_.add(pictures_.at(result.source->name), picture.display_width,
                    picture.display_height, result.objects, result.extras, model_->labels);
  }

  void end(const result::SourceEnd& /*end*/) override {}

  // Before the first picture.
  void set_model(std::shared_ptr<const result::ModelInfo> model) {
    model_ = std::move(model);
    evaluation_.compare_classes(model_->labels);
  }

  const result::ModelInfo& model() const { return *model_; }

 private:
  Evaluation& evaluation_;
  std::map<std::string, std::size_t> pictures_;
  std::shared_ptr<const result::ModelInfo> model_;
};

// A loaded config cannot show that, where the value is `run`'s own default.
bool sets_iou(const config::Flags& flags) {
  std::error_code absent;
  const bool has_file = flags.config && fs::is_regular_file(*flags.config, absent);
  config::Node root = config::parse_document(
      has_file ? read_text_file(*flags.config, config::file_size_limit) : "", {"--config"});
  for (const std::string& assignment : flags.assignments) {
    config::apply_override(root, config::parse_assignment(assignment));
  }
  config::Node* model = root.find("model");
  return model != nullptr && model->find("iou") != nullptr;
}

Evaluation::Conditions run_model(const EvaluateFlags& flags, config::Config config,
                                 Evaluation& evaluation, sink::OverwriteGuard& guard) {
  const pipeline::SourceOptions& like =
      flags.source ? replay::options_named(config, flags.config, *flags.source)
                   : config.source_defaults;
  if (!flags.source && !config.sources.empty()) {
    log::info("using `model` and `source_defaults`; --source takes one source's own keys");
  }
  if (config.model.iou == model::ModelOptions().iou && !sets_iou(flags.config)) {
    config.model.iou = usual_iou;
  }
  config.model = pipeline::resolve(like.model, config.model);
  config.model.confidence = config.model.confidence.value_or(usual_confidence);

  const auto scoring = std::make_shared<ScoringSink>(evaluation);
  service::ServiceOptions options = detection_only(config, scoring->list_pictures(like), scoring);
  guard_inputs(guard, flags.config, config, options.config.sources);
  std::string device;
  options.before_outputs = [&](const pipeline::Resources& resources, sink::Outputs& /*outputs*/) {
    scoring->set_model(resources.model);
    device = pipeline::device_name(resources);
  };
  if (!run_to_end(std::move(options))) {
    throw Error("there is no score, since not every picture could be scored");
  }
  return {{"model", scoring->model().name},
          {"model_sha256", scoring->model().sha256},
          {"device", device},
          {"confidence", fmt::format("{}", config.model.confidence.value())},
          {"iou", fmt::format("{}", config.model.iou)},
          {"max_detections", std::to_string(config.model.max_detections)}};
}

replay::Dataset read_dataset(const EvaluateFlags& flags) {
  const std::string extension = lower_case(fs::path(flags.dataset).extension().string());
  if (extension == ".json") {
    replay::Dataset dataset = replay::read_coco(flags.dataset);
    if (!flags.records) {
      replay::find_coco_pictures(dataset, flags.dataset, flags.images.value_or(""));
    }
    return dataset;
  }
  if (extension != ".yaml" && extension != ".yml") {
    throw UsageError(flags.dataset + ": expected COCO's .json file, or an Ultralytics data.yaml");
  }
  if (flags.images) {
    throw UsageError("--images is for COCO's JSON; a data.yaml names its pictures under `val`");
  }
  return replay::read_ultralytics(flags.dataset);
}

int evaluate(const EvaluateFlags& flags) {
  const config::Config config = config::load_config(flags.config);
  log::set_level(config.log_level);
  sink::OverwriteGuard guard;
  guard.add_input(flags.dataset, "the data set");
  guard.add_input(flags.records.value_or(""), "the records");
  guard_result(guard, flags.json.value_or(""), sink::OutputKind::report_json, "--json",
               flags.overwrite);
  Evaluation evaluation(read_dataset(flags), flags.dataset);
  Evaluation::Conditions conditions =
      flags.records ? Evaluation::Conditions{{"model", evaluation.add_records(*flags.records)},
                                             {"records", *flags.records}}
                    : run_model(flags, config, evaluation, guard);
  conditions.emplace_back("dataset", flags.dataset);
  const Evaluation::Report report = evaluation.report(conditions);
  if (!flags.json.value_or("").empty()) {
    write_whole(*flags.json, report.json);
  }
  write_whole({}, report.text);
  return 0;
}

// Exported labels are often corrected by hand, so not even an earlier export is replaced unasked.
class ExportGuard {
 public:
  ExportGuard(const ExportFlags& flags, const config::Config& config) : flags_(flags) {
    guard_.add_input(flags.records, "the records");
    guard_inputs(guard_, flags.config, config, {});
  }

  void add_sources(std::span<const replay::ExportedSource> sources) {
    for (const replay::ExportedSource& source : sources) {
      guard_.add_input(source.path, "the source");
    }
  }

  void add_file(const fs::path& path) {
    guard_.add_output(path, "-o");
    check_writable(path, "-o");
    if (std::error_code absent; !flags_.overwrite && fs::is_regular_file(path, absent)) {
      throw UsageError(fmt::format(
          "-o {} exists; choose another path, or give --overwrite to replace it", path.string()));
    }
  }

  // Empty for standard output.
  fs::path only_file(sink::OutputKind kind) {
    if (flags_.output == "-") {
      return guard_output_flag(guard_, flags_.output, kind, flags_.overwrite);
    }
    pipeline::check_output_name(*flags_.output, kind, "-o");
    add_file(*flags_.output);
    return *flags_.output;
  }

  fs::path folder() const {
    const std::string& path = *flags_.output;
    std::error_code absent;
    if (path == "-" || is_url(path) ||
        (fs::exists(path, absent) && !fs::is_directory(path, absent))) {
      throw UsageError(fmt::format("-o: expected a folder for --format {}", *flags_.format));
    }
    return path;
  }

 private:
  const ExportFlags& flags_;
  sink::OverwriteGuard guard_;
};

void write_folder(std::vector<replay::ExportedFile> files, ExportGuard& guard) {
  const fs::path folder = guard.folder();
  std::erase_if(files, [&](const replay::ExportedFile& file) {
    std::error_code absent;
    return fs::equivalent(folder / file.path, file.link_to, absent);
  });
  for (const replay::ExportedFile& file : files) {
    guard.add_file(folder / file.path);
  }
  for (const replay::ExportedFile& file : files) {
    const fs::path path = folder / file.path;
    if (file.link_to.empty()) {
      write_whole(path, file.content);
    } else {
      fs::create_directories(path.parent_path());
      fs::remove(path);
      fs::create_symlink(file.link_to, path);
    }
  }
  log::info("wrote {} file(s) in {}", files.size(), folder.string());
}

void export_yolo(std::span<const replay::ExportedSource> sources, const config::Config& config,
                 ExportGuard& guard) {
  std::vector<replay::ExportedFile> files = replay::to_yolo(sources);
  const auto hides = [](const pipeline::SourceOptions& source) { return !source.hide->empty(); };
  const bool is_private = !config.privacy.blur.empty() || hides(config.source_defaults) ||
                          std::ranges::any_of(config.sources, hides) ||
                          std::ranges::any_of(sources, &replay::SavedSource::is_private);
  if (is_private &&
      std::erase_if(files, [](const auto& file) { return !file.link_to.empty(); }) > 0) {
    log::warning("the pictures are not linked, since parts of them are to be concealed");
  }
  write_folder(std::move(files), guard);
}

void export_crops(std::span<const replay::ExportedSource> sources, const config::Config& config,
                  ExportGuard& guard) {
  const auto saver = std::make_shared<replay::CropSaver>(sources, config, guard.folder());
  const std::vector<fs::path> paths = saver->paths();
  for (const fs::path& path : paths) {
    guard.add_file(path);
  }
  if (config.privacy.blur.empty()) {
    saver->save_without_model();
  } else {
    service::ServiceOptions options = detection_only(config, saver->frames_to_analyse(), saver);
    options.config.privacy = config.privacy;
    run_to_end(std::move(options));
  }
  saver->check_complete();
  log::info("wrote {} crop(s) in {}", paths.size(), guard.folder().string());
}

int export_records(const ExportFlags& flags) {
  const std::string& format = *flags.format;
  if (flags.output->empty()) {
    throw UsageError("-o: expected a path, got nothing");
  }
  const config::Config config = config::load_config(flags.config);
  ExportGuard guard(flags, config);
  if (format == "events-csv") {
    const fs::path path = guard.only_file(sink::OutputKind::csv);
    write_whole(path, std::string(path.empty() ? "" : sink::byte_order_mark) +
                          replay::to_csv(replay::read_events(flags.records)));
    return 0;
  }
  const std::vector<replay::ExportedSource> sources = replay::read_for_export(flags.records);
  guard.add_sources(sources);
  if (format == "coco") {
    write_whole(guard.only_file(sink::OutputKind::report_json), replay::to_coco(sources));
  } else if (format == "crops") {
    export_crops(sources, config, guard);
  } else if (format == "yolo") {
    export_yolo(sources, config, guard);
  } else if (flags.output != "-" && !lower_case(*flags.output).ends_with(".txt")) {
    write_folder(replay::to_mot(sources), guard);
  } else if (sources.size() == 1) {
    write_whole(guard.only_file(sink::OutputKind::tracks), replay::to_mot(sources).front().content);
  } else {
    throw UsageError(fmt::format(
        "-o: each of the {} sources needs a file of its own; name a folder", sources.size()));
  }
  return 0;
}

void add_evaluate_command(CLI::App& parent, Action& chosen) {
  CLI::App& command = *parent.add_subcommand(
      "evaluate", "Measure a model's accuracy (COCO's AP) on labelled pictures");
  const auto flags = std::make_shared<EvaluateFlags>();
  config::Flags& config = flags->config;
  command.add_option("DATASET", flags->dataset, "COCO's JSON, or an Ultralytics data.yaml")
      ->required();
  add_text_flag(command, "--model", "NAME|FILE", config.model, "A catalog model, or an ONNX file");
  add_text_flag(command, "-c,--config", "FILE", config.config, "A YAML config; flags beat it");
  add_text_flag(command, "--source", "NAME", flags->source,
                "Take the model, region and tiles of this source of the config");
  add_text_flag(command, "--confidence", "F", config.confidence,
                "The lowest score to count; 0.01 unless the config sets it");
  add_text_flag(command, "--device", "auto|cpu|cuda[:N]", config.device, "Where the model runs");
  add_set_flag(command, config);
  add_text_flag(command, "--images", "DIR", flags->images, "The folder of a COCO file's pictures");
  add_text_flag(command, "--records", "FILE", flags->records,
                "Score a run's records of the pictures, and run no model");
  add_text_flag(command, "--json", "FILE", flags->json, "Also write the report as JSON");
  add_overwrite_flag(command, flags->overwrite);
  command.callback([&chosen, &command, flags] {
    for (const char* flag :
         {"--model", "--config", "--source", "--confidence", "--device", "--set"}) {
      if (flags->records && command.count(flag) > 0) {
        throw UsageError(fmt::format("--records runs no model, so leave out {}", flag));
      }
    }
    chosen = [flags] { return evaluate(*flags); };
  });
}

void add_export_command(CLI::App& parent, Action& chosen) {
  static const std::vector<std::string> formats{"coco", "yolo", "mot", "events-csv", "crops"};
  CLI::App& command = *parent.add_subcommand("export", "Write saved results in other formats");
  const auto flags = std::make_shared<ExportFlags>();
  command.add_option("RECORDS", flags->records, "A run's JSON Lines; - for standard input")
      ->required();
  add_text_flag(command, "--format", join(formats, "|"), flags->format, "What to write");
  add_text_flag(command, "-o,--output", "FILE|DIR", flags->output,
                "A file for coco and events-csv, a folder for yolo and crops, or either for mot");
  command.get_option("--format")->required();
  command.get_option("--output")->required();
  add_text_flag(command, "-c,--config", "FILE", flags->config.config,
                "The config whose `hide` and `privacy` hold for pictures");
  add_set_flag(command, flags->config);
  command.add_flag("--overwrite", flags->overwrite, "Replace files that exist");
  command.callback([&chosen, flags] {
    if (std::ranges::count(formats, *flags->format) == 0) {
      throw UsageError(
          fmt::format("--format: expected one of {}, got {}", join(formats, ", "), *flags->format));
    }
    flags->records = flags->records == "-" ? "/dev/stdin" : flags->records;
    chosen = [flags] { return export_records(*flags); };
  });
}

}  // namespace

void add_dataset_commands(CLI::App& parent, Action& chosen) {
  add_evaluate_command(parent, chosen);
  add_export_command(parent, chosen);
}

}  // namespace saccade::app
