#include "server/api/metrics.h"

#include <prometheus/text_serializer.h>

#include <limits>
#include <map>

#include "base/encoding/json.h"
#include "base/log_output.h"
#include "base/text.h"
#include "saccade/version.h"
#include "server/api/process_facts.h"
#include "video/decode/nvdec_health.h"

namespace saccade::server {
namespace {

using pipeline::Bottleneck;
using prometheus::ClientMetric;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

// Built anew for each scrape, so a source that is removed leaves no series behind.
class Scrape {
 public:
  // A name that ends in _total is a counter, and any other a gauge.
  template <typename Number>
  void add(std::string_view name, std::string_view help, Number value, const Labels& labels = {}) {
    const MetricType type = name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge;
    ClientMetric& metric = series(name, help, type, labels);
    metric.counter.value = static_cast<double>(value);
    metric.gauge.value = static_cast<double>(value);
  }

  ClientMetric& series(std::string_view name, std::string_view help, MetricType type,
                       const Labels& labels) {
    const auto [place, is_new] = places_.try_emplace(name, families_.size());
    if (is_new) {
      const std::string prefix = name.starts_with("process_") ? "" : "saccade_";
      families_.push_back({prefix + std::string(name), std::string(help), type, {}});
    }
    ClientMetric& metric = families_[place->second].metric.emplace_back();
    for (const ClientMetric::Label& label : labels) {
      // One invalid byte would make Prometheus refuse the whole scrape.
      metric.label.push_back({label.name, valid_utf8(label.value)});
    }
    return metric;
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
  std::map<std::string_view, std::size_t> places_;
};

Labels with(Labels labels, const Labels& more) {
  labels.insert(labels.end(), more.begin(), more.end());
  return labels;
}

void add_latency(Scrape& scrape, const pipeline::LatencyHistogram& latency, const Labels& labels) {
  constexpr auto bounds = pipeline::LatencyHistogram::bounds;
  ClientMetric::Histogram& histogram =
      scrape
          .series("source_latency_seconds", "From a frame's arrival to its record.",
                  MetricType::Histogram, labels)
          .histogram;
  histogram.sample_sum = latency.sum;
  for (std::size_t index = 0; index < latency.counts.size(); ++index) {
    histogram.sample_count += latency.counts.at(index);
    histogram.bucket.push_back(
        {histogram.sample_count,
         index < bounds.size() ? bounds.at(index) : std::numeric_limits<double>::infinity()});
  }
}

void add_rules(Scrape& scrape, const pipeline::SourceStatus& status, const Labels& source) {
  for (const result::ZoneOptions& zone : status.options.rules->zones) {
    const result::RuleCounts counts = counts_of(status, zone.name);
    const Labels labels = with(source, {{"rule", zone.name}});
    scrape.add("zone_entries_total", "Objects that entered the zone.", counts.in, labels);
    scrape.add("zone_exits_total", "Objects that left the zone.", counts.out, labels);
    scrape.add("zone_dwells_total", "Objects that stayed for the zone's dwell time.", counts.dwells,
               labels);
    scrape.add("zone_occupancy", "Objects in the zone now.", counts.occupancy, labels);
    if (zone.crowd) {
      scrape.add("zone_crowded", "Whether the zone has a crowd now.", counts.crowded ? 1 : 0,
                 labels);
    }
  }
  for (const result::LineOptions& line : status.options.rules->lines) {
    const result::RuleCounts counts = counts_of(status, line.name);
    for (const auto& [direction, count] : {std::pair("in", counts.in), {"out", counts.out}}) {
      scrape.add("line_crossings_total", "Objects that crossed the line.", count,
                 with(source, {{"rule", line.name}, {"direction", direction}}));
    }
  }
}

void add_sleep(Scrape& scrape, const video::SleepStatus& sleep, const Labels& labels) {
  scrape.add("source_asleep", "Whether only the camera's keyframes are decoded now.", sleep.asleep,
             labels);
  scrape.add("source_frames_asleep_total", "Skipped frames that the camera slept through.",
             sleep.frames, labels);
  scrape.add("source_wakes_total", "Times that the camera woke.", sleep.wakes, labels);
  scrape.add("source_wakes_refused_total",
             "Times that it lost frames because too many cameras were awake.", sleep.refusals,
             labels);
}

void add_source(Scrape& scrape, const SourceView& source) {
  const pipeline::SourceStatus& status = source.status;
  const result::FrameCounts& frames = status.frames;
  const Labels labels{{"source", status.options.name}};
  scrape.add("source_up", "Whether the source is running.",
             status.state == result::SourceState::running, labels);
  scrape.add("source_info", "The source's state, and how it is decoded.", 1,
             with(labels, {{"kind", status.is_camera ? "camera" : "file"},
                           {"state", std::string(source.state())},
                           {"codec", status.codec},
                           {"decoder", std::string(decoder_of(status))},
                           {"device", std::to_string(status.device_index)}}));
  if (status.model) {
    scrape.add("source_model_info", "The model that analyses the source.", 1,
               with(labels, {{"model", status.model->name}, {"sha256", status.model->sha256}}));
  }
  scrape.add("source_frames_received_total", "Frames that arrived.", frames.received, labels);
  scrape.add("source_frames_analysed_total", "Frames that gave a record.", frames.analysed, labels);
  scrape.add("source_frames_still_total", "Analysed frames that repeated earlier boxes.",
             frames.still, labels);
  scrape.add("source_frames_skipped_total", "Frames left out on purpose.", frames.skipped, labels);
  scrape.add("source_frames_dropped_total", "Decoded frames that newer ones overtook.",
             frames.dropped, labels);
  scrape.add("source_frames_undecoded_total",
             "Frames before a keyframe, damaged, or left by a decoder that lagged.",
             frames.undecoded, labels);
  scrape.add("source_reconnects_total", "Times that it connected again.", status.reconnects,
             labels);
  if (status.is_camera && status.options.camera.sleeps()) {
    add_sleep(scrape, status.sleep, labels);
  }
  add_latency(scrape, status.latency, labels);
  add_rules(scrape, status, labels);
}

void add_stages(Scrape& scrape, const StageTotals& totals) {
  for (std::size_t index = 0; index < stage_count; ++index) {
    const StageTotal& total = totals.at(index);
    const Labels labels{{"stage", stage_name(static_cast<Stage>(index))}};
    scrape.add("stage_seconds_total", "Time in the stage, summed over its workers.", total.seconds,
               labels);
    scrape.add("stage_busy_seconds_total", "Time for which the stage had any work.",
               total.busy_seconds, labels);
    scrape.add("stage_frames_total", "Frames whose time in the stage was measured.", total.frames,
               labels);
  }
  for (const Stage stage : {Stage::upload, Stage::preprocess, Stage::download, Stage::fetch}) {
    scrape.add("bus_bytes_total", "Bytes that crossed the bus in the stage.",
               total_of(totals, stage).bytes, {{"stage", stage_name(stage)}});
  }
}

void add_device(Scrape& scrape, const service::DeviceStatus& device, std::size_t index) {
  const Labels labels{{"device", std::to_string(index)}};
  scrape.add("device_info", "The device's name.", 1, with(labels, {{"name", device.name}}));
  if (device.total_memory > 0) {
    scrape.add("gpu_memory_total_bytes", "The card's memory.", device.total_memory, labels);
    scrape.add("gpu_memory_used_bytes", "The card's memory in use, by any process.",
               device.total_memory - device.free_memory, labels);
  }
  for (const auto& [name, usage] :
       {std::pair("host", device.host_pool), {"device", device.device_pool}}) {
    const Labels pool = with(labels, {{"pool", name}});
    scrape.add("pool_bytes", "Memory that the pool of frames holds.", usage.current, pool);
    scrape.add("pool_peak_bytes", "The most that the pool has held.", usage.peak, pool);
    scrape.add("pool_overflow_bytes_total", "Pageable memory lent past the pool's budget.",
               usage.overflowed, pool);
  }
}

void add_sink(Scrape& scrape, const sink::SinkStatus& status) {
  const Labels labels{{"sink", status.name}};
  scrape.add("sink_up", "Whether the sink is healthy.", status.healthy, labels);
  scrape.add("sink_delivered_total", "Records or files delivered.", status.delivered, labels);
  scrape.add("sink_dropped_total", "Records or files lost.", status.dropped, labels);
  scrape.add("sink_waiting", "Records or files not yet delivered.", status.waiting, labels);
  scrape.add("sink_stored_bytes", "The sink's spool or evidence on disk.", status.stored_bytes,
             labels);
}

void add_history(Scrape& scrape, const sink::SinkStatus& status) {
  scrape.add("history_up", "Whether events are being stored.", status.healthy);
  scrape.add("history_stored_total", "Events stored or counted.", status.delivered);
  scrape.add("history_dropped_total", "Events that could wait no longer.", status.dropped);
  scrape.add("history_waiting", "Events not yet stored.", status.waiting);
  scrape.add("history_bytes", "The size of the database.", status.stored_bytes);
}

void add_stranded(Scrape& scrape, const sink::StrandedSpool& spool) {
  const Labels labels{{"spool", spool.folder.filename()}};
  scrape.add("stranded_spool_records", "Records in a spool that no sink will deliver.",
             spool.records, labels);
  scrape.add("stranded_spool_bytes", "The size of such a spool on disk.", spool.bytes, labels);
}

void add_classifier(Scrape& scrape, const pipeline::ClassifierStatus& status) {
  const Labels labels{{"classifier", status.name}};
  scrape.add("classifier_info", "The classifier's file.", 1,
             with(labels, {{"model", status.model}, {"sha256", status.sha256}}));
  scrape.add("classifier_crops_total", "Crops classified.", status.crops, labels);
  scrape.add("classifier_batches_total", "Batches of crops run.", status.batches, labels);
  scrape.add("classifier_capped_total", "Boxes that were due, and beyond max_crops.", status.capped,
             labels);
  scrape.add("classifier_dropped_total", "Boxes given up because the classifier was behind.",
             status.dropped, labels);
}

void add_run(Scrape& scrape, const service::Status& status) {
  const pipeline::Statistics& statistics = status.statistics;
  scrape.add("model_info", "The run's model.", 1,
             {{"model", status.run.model_name}, {"sha256", status.run.model_sha256}});
  scrape.add("models", "Networks that are loaded, the run's among them.", status.models.size());
  scrape.add("reloads_total", "Reloads of the config that were applied.", status.reloads);
  scrape.add("frames_total", "Frames analysed.", statistics.delivered.frames);
  scrape.add("detections_total", "Boxes reported.", statistics.delivered.detections);
  scrape.add("batches_total", "Batches run.", statistics.batches.batches);
  scrape.add("batch_frames_total", "Frames in batches.", statistics.batches.frames);
  scrape.add("batch_slots_total", "Frames and padding in batches.", statistics.batches.places);
  for (const Bottleneck part :
       {Bottleneck::decoder, Bottleneck::bus, Bottleneck::gpu, Bottleneck::cpu, Bottleneck::sink}) {
    scrape.add("bottleneck", "Whether this part limits the rate.",
               status.verdict && status.verdict->bottleneck == part,
               {{"part", lower_case(to_string(part))}});
  }
  for (const pipeline::ClassifierStatus& classifier : statistics.classifiers) {
    add_classifier(scrape, classifier);
  }
  add_stages(scrape, status.stages);
  for (std::size_t index = 0; index < status.devices.size(); ++index) {
    add_device(scrape, status.devices[index], index);
  }
  for (const sink::SinkStatus& sink : status.sinks) {
    add_sink(scrape, sink);
  }
}

void add_traffic(Scrape& scrape, const Traffic& traffic) {
  scrape.add("http_clients", "Open connections, but for streams.", traffic.clients.load());
  scrape.add("http_streams", "Open event streams and live views.", traffic.streams.load());
  for (std::size_t code = 0; code < traffic.responses.size(); ++code) {
    if (const std::int64_t count = traffic.responses.at(code); count > 0) {
      scrape.add("http_responses_total", "Replies, by status.", count,
                 {{"code", std::to_string(code)}});
    }
  }
}

void add_process(Scrape& scrape, const ProcessFacts& facts) {
  scrape.add("process_cpu_seconds_total", "User and system CPU time.", facts.cpu_seconds);
  scrape.add("process_start_time_seconds", "When it started, since 1970.", facts.start_time);
  scrape.add("process_resident_memory_bytes", "Resident memory.", facts.resident_bytes);
  scrape.add("heap_used_bytes", "Memory that is allocated and not yet freed.",
             facts.heap_used_bytes);
  scrape.add("process_threads", "Threads.", facts.threads);
  scrape.add("process_open_fds", "Open descriptors.", facts.open_descriptors);
  scrape.add("process_max_fds", "The limit on open descriptors.", facts.descriptor_limit);
}

}  // namespace

std::string metrics_text(const std::optional<service::Status>& status,
                         std::span<const SourceView> sources,
                         std::span<const sink::StrandedSpool> stranded,
                         const std::optional<sink::SinkStatus>& history, bool ready,
                         const Traffic& traffic) {
  Scrape scrape;
  scrape.add("build_info", "Saccade's version.", 1, {{"version", std::string(version())}});
  scrape.add("ready", "Whether /readyz gives 200.", ready);
  if (status) {
    add_run(scrape, *status);
  }
  for (const SourceView& source : sources) {
    if (source.added || source.status.is_camera ||
        source.status.state != result::SourceState::waiting) {
      add_source(scrape, source);
    }
  }
  for (const sink::StrandedSpool& spool : stranded) {
    add_stranded(scrape, spool);
  }
  if (history) {
    add_history(scrape, *history);
  }
  scrape.add("nvdec_failures_total", "Times that NVDEC was missing or would not open a decoder.",
             video::nvdec_failures());
  scrape.add("log_dropped_lines_total", "Lines of the log lost because its reader was behind.",
             log::dropped_lines());
  add_traffic(scrape, traffic);
  add_process(scrape, read_process_facts());
  return scrape.text();
}

}  // namespace saccade::server
