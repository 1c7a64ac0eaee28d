#include "bench/decode/decode_bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "bench/decode/looped_decoder.h"
#include "bench/report/report_format.h"
#include "bench/tune/tune_rate.h"

namespace saccade::bench {
namespace {

constexpr int repeats = 3;

std::vector<double> time_streams(const StoredClip& clip, const std::optional<gpu::Device>& device,
                                 int streams, double seconds) {
  std::vector<LoopedDecoder> decoders;
  decoders.reserve(streams);
  for (int stream = 0; stream < streams; ++stream) {
    decoders.emplace_back(clip, device);
  }
  std::vector<double> rates(repeats);
  std::ranges::generate(rates, [&] {
    return tune::calls_per_second(decoders.size(), seconds / repeats,
                                  [&](std::size_t stream) { decoders[stream].decode_frame(); });
  });
  return rates;
}

Table::Line measure_line(const StoredClip& clip, const std::optional<gpu::Device>& device,
                         int streams, double seconds) {
  Table::Line line{device ? "nvdec" : "cpu",
                   fmt::format("{} stream(s) on {}", streams, device ? "NVDEC" : "the CPU"),
                   {{"frames_per_second", "frames/s"}}};
  try {
    line.figures[0].samples = time_streams(clip, device, streams, seconds);
  } catch (const Error& error) {
    line.note = error.what();
  }
  return line;
}

}  // namespace

Report measure_decoders(const std::string& path, const std::optional<gpu::Device>& device,
                        const DecodeBenchOptions& options) {
  const StoredClip clip(path);
  Table table{"decoders", "The decoders alone", "frames/s", Table::Chart::bars};
  if (device && options.streams > 0) {
    table.lines.push_back(measure_line(clip, device, options.streams, options.seconds));
  }
  if (options.cores > 0) {
    table.lines.push_back(measure_line(clip, std::nullopt, options.cores, options.seconds));
  }
  std::vector<std::string> rates;
  for (const Table::Line& line : table.lines) {
    if (line.note.empty()) {
      rates.push_back(
          fmt::format("{} frames/s with {}", rounded(median(line.figures[0])), line.label));
    }
  }
  if (rates.empty()) {
    throw Error(table.lines.empty() ? "no decoder is left to time" : table.lines.back().note);
  }
  const AVCodecParameters& video = *clip.stream().parameters;
  Report report{.benchmark = "decode",
                .conditions = machine_conditions(device),
                .answer = fmt::format("This video decodes at {}.", join(rates, ", and ")),
                .tables = {table},
                .notes = {"Reading the file and copying the frames are left out."}};
  report.conditions.emplace_back(
      "input", fmt::format("{} packets of {}x{} {}", clip.packets().size(), video.width,
                           video.height, avcodec_get_name(video.codec_id)));
  return report;
}

}  // namespace saccade::bench
