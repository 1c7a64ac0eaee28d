#include <gtest/gtest.h>

#include <atomic>
#include <vector>

#include "base/error.h"
#include "base/shared_library.h"
#include "base/threads/parallel.h"

namespace saccade {
namespace {

TEST(SharedLibrary, FindsTheFunctionsThatItHas) {
  const SharedLibrary maths("libm.so.6");
  ASSERT_TRUE(maths) << maths.problem();
  EXPECT_DOUBLE_EQ(maths.find<double(double)>("cbrt")(27), 3);
  EXPECT_EQ(maths.find<void()>("no_such_function"), nullptr);
}

TEST(SharedLibrary, AMissingOneSaysSoAndFindsNothing) {
  const SharedLibrary missing("libsaccade-absent.so.1");
  EXPECT_FALSE(missing);
  EXPECT_NE(missing.problem().find("libsaccade-absent.so.1"), std::string::npos);
  EXPECT_EQ(missing.find<void()>("malloc"), nullptr);
}

TEST(InParallel, DoesEachIndexOnceOnTheWorkersAllowed) {
  for (const std::size_t count : {0, 1, 3, 100}) {
    std::vector<std::atomic<int>> calls(count);
    in_parallel(count, 3, [&](std::size_t index, std::size_t worker) {
      EXPECT_LT(worker, std::min<std::size_t>(count, 3));
      ++calls[index];
    });
    EXPECT_EQ(std::count(calls.begin(), calls.end(), 1), static_cast<std::ptrdiff_t>(count));
  }
}

TEST(InParallel, ThrowsOnlyOnceTheOtherWorkersHaveEnded) {
  std::atomic<int> done = 0;
  const auto work = [&](std::size_t index, std::size_t /*worker*/) {
    if (index == 0) {
      throw Error("no");
    }
    ++done;
  };
  EXPECT_THROW(in_parallel(50, 2, work), Error);
  EXPECT_EQ(done, 49);
}

}  // namespace
}  // namespace saccade
