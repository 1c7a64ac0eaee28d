#include "model/labels.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/encoding/unicode.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace saccade::model {
namespace {

constexpr std::size_t label_file_limit = std::size_t{4} << 20;
constexpr int coco_id_count = 91;
constexpr std::array unused_coco_ids{0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83};

std::vector<int> sparse_coco_ids() {
  std::vector<int> ids(coco_id_count, -1);
  int next = 0;
  for (int id = 0; id < coco_id_count; ++id) {
    if (!std::ranges::binary_search(unused_coco_ids, id)) {
      ids[id] = next++;
    }
  }
  return ids;
}

Labels numbers(int count) {
  Labels labels(count);
  for (int index = 0; index < count; ++index) {
    labels[index] = std::to_string(index);
  }
  return labels;
}

}  // namespace

const Labels& coco_labels() {
  static const Labels labels = split_lines(
      "person\nbicycle\ncar\nmotorcycle\nairplane\nbus\ntrain\ntruck\nboat\ntraffic light\n"
      "fire hydrant\nstop sign\nparking meter\nbench\nbird\ncat\ndog\nhorse\nsheep\ncow\n"
      "elephant\nbear\nzebra\ngiraffe\nbackpack\numbrella\nhandbag\ntie\nsuitcase\nfrisbee\n"
      "skis\nsnowboard\nsports ball\nkite\nbaseball bat\nbaseball glove\nskateboard\nsurfboard\n"
      "tennis racket\nbottle\nwine glass\ncup\nfork\nknife\nspoon\nbowl\nbanana\napple\n"
      "sandwich\norange\nbroccoli\ncarrot\nhot dog\npizza\ndonut\ncake\nchair\ncouch\n"
      "potted plant\nbed\ndining table\ntoilet\ntv\nlaptop\nmouse\nremote\nkeyboard\n"
      "cell phone\nmicrowave\noven\ntoaster\nsink\nrefrigerator\nbook\nclock\nvase\nscissors\n"
      "teddy bear\nhair drier\ntoothbrush");
  return labels;
}

std::optional<Labels> metadata_labels(const std::map<std::string, std::string>& metadata) {
  for (const std::string key : {"names", "id2label", "class_names", "labels", "classes"}) {
    const auto found = metadata.find(key);
    if (found == metadata.end()) {
      continue;
    }
    if (std::optional<Labels> labels = parse_names(found->second)) {
      return labels;
    }
    // The other keys may hold something else, such as a count.
    if (key == "names" || key == "id2label") {
      throw UsageError(fmt::format(
          "its '{}' metadata is not a list of labels, or a dict of them numbered from 0; set "
          "model.labels to a file with one label on each line",
          key));
    }
  }
  return std::nullopt;
}

Labels read_labels(const std::filesystem::path& path) {
  const std::string text = read_text_file(path, label_file_limit);
  Labels labels;
  int number = 0;
  for (const std::string& line : split_lines(text)) {
    ++number;
    if (!is_utf8(line)) {
      throw UsageError(fmt::format("{}:{}: not UTF-8; save it as UTF-8", path.string(), number));
    }
    if (!trim(line).empty()) {
      labels.emplace_back(trim(line));
    }
  }
  return parse_names(text).value_or(std::move(labels));
}

Classes name_classes(int count, bool allow_sparse, std::optional<Labels> given,
                     std::string_view origin) {
  const auto coco_count = std::ssize(coco_labels());
  const bool sparse = allow_sparse && count == coco_id_count;
  if (!given) {
    given = sparse || count == coco_count ? coco_labels() : numbers(count);
  }
  if (sparse && std::ssize(*given) == coco_count) {
    return {std::move(*given), sparse_coco_ids()};
  }
  if (std::ssize(*given) != count) {
    throw UsageError(fmt::format(
        "it has {} classes, but {} has {} labels; set model.labels to a file with one label on "
        "each line, in the order of the classes",
        count, origin, given->size()));
  }
  std::vector<int> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return {std::move(*given), std::move(ids)};
}

}  // namespace saccade::model
