#include "model/store/safetensors.h"

#include <gmock/gmock.h>

#include <array>

#include "base/error.h"
#include "base/files.h"
#include "model/store/detr_converter.h"
#include "support/temporary_folder.h"

namespace saccade::model {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string small_file() {
  const std::string header = R"({"__metadata__": {"format": "pt"},
      "count": {"dtype": "I32", "shape": [], "data_offsets": [0, 4]},
      "pair": {"dtype": "F32", "shape": [1, 2], "data_offsets": [4, 12]}})";
  const std::uint64_t size = header.size();
  const std::array values{0.0F, 1.5F, -2.0F};
  return std::string(reinterpret_cast<const char*>(&size), sizeof(size)) + header +
         std::string(reinterpret_cast<const char*>(values.data()), sizeof(values));
}

Safetensors load(const std::string& bytes) {
  const TemporaryFolder folder;
  return Safetensors(folder.write("weights.safetensors", bytes));
}

TEST(Safetensors, ReadsATensorByName) {
  EXPECT_THAT(load(small_file()).floats("pair", {1, 2}), ElementsAre(1.5F, -2.0F));
}

TEST(Safetensors, RefusesATensorOfAnotherShapeOrType) {
  const Safetensors file = load(small_file());
  const auto transposed = [&] { file.floats("pair", {2, 1}); };
  EXPECT_THAT(transposed, ThrowsMessage<UsageError>(HasSubstr("pair has the wrong shape")));
  EXPECT_THAT([&] { file.floats("count", {}); }, ThrowsMessage<UsageError>(HasSubstr("is I32")));
}

TEST(Safetensors, RefusesAFileCutAtAnyLength) {
  const std::string whole = small_file();
  for (std::size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THROW(load(whole.substr(0, length)), UsageError) << length;
  }
}

TEST(DetrConverter, NamesTheTensorThatAnotherModelLacks) {
  EXPECT_THAT([] { convert_detr(load(small_file())); },
              ThrowsMessage<UsageError>(HasSubstr("conv1.weight is missing")));
}

}  // namespace
}  // namespace saccade::model
