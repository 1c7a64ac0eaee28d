#include "model/npy.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/files.h"
#include "support/temporary_folder.h"

namespace saccade::model {
namespace {

class Npy : public testing::Test {
 protected:
  Npy() { write_npy(path, tensor); }

  TemporaryFolder folder;
  std::filesystem::path path = folder.path() / "whole.npy";
  graph::Tensor tensor{{2, 3}, {1, -2, 3.5F, 0, 1e-30F, 6}};
  std::string whole() const { return read_file(path, 1024); }
};

TEST_F(Npy, ReadsWhatItWrote) {
  EXPECT_EQ(read_npy(path).shape, tensor.shape);
  EXPECT_EQ(read_npy(path).reals, tensor.reals);
}

TEST_F(Npy, RefusesAFileCutAnywhereOrExtended) {
  const std::string bytes = whole();
  for (std::size_t length = 0; length < bytes.size(); ++length) {
    EXPECT_THROW(read_npy(folder.write("cut.npy", bytes.substr(0, length))), UsageError) << length;
  }
  EXPECT_THROW(read_npy(folder.write("two.npy", bytes + bytes)), UsageError);
}

TEST_F(Npy, RefusesLaterVersionsOfTheFormat) {
  std::string bytes = whole();
  bytes[6] = 2;
  EXPECT_THROW(read_npy(folder.write("later.npy", bytes)), UsageError);
}

TEST_F(Npy, RefusesADamagedShape) {
  for (const std::string shape : {"(-2, -3)", "(2, x)", "[2, 3]", "(4294967296, 4294967296)"}) {
    std::string bytes = whole();
    bytes.replace(bytes.find('('), shape.size(), shape);
    EXPECT_THROW(read_npy(folder.write("bad.npy", bytes)), UsageError) << shape;
  }
}

}  // namespace
}  // namespace saccade::model
