#include "gpu/pcie.h"

#include <gtest/gtest.h>

#include "base/files.h"
#include "support/temporary_folder.h"

namespace saccade::gpu {
namespace {

std::optional<PcieLink> link_from(const char* speed, const char* width) {
  const TemporaryFolder folder;
  write_file_atomically(folder.path() / "current_link_speed", speed);
  write_file_atomically(folder.path() / "current_link_width", width);
  write_file_atomically(folder.path() / "max_link_width", "16\n");
  return read_sysfs_link(folder.path());
}

TEST(Pcie, TheSpeedInSysfsGivesTheGeneration) {
  EXPECT_EQ(link_from("32.0 GT/s PCIe\n", "16\n"), (PcieLink{5, 16, 16}));
  EXPECT_EQ(link_from("8 GT/s\n", "4\n"), (PcieLink{3, 4, 16}));
  EXPECT_EQ(link_from("2.5 GT/s PCIe\n", "1\n"), (PcieLink{1, 1, 16}));
}

TEST(Pcie, WhatAVirtualMachineReportsIsNoLink) {
  EXPECT_FALSE(link_from("Unknown\n", "16\n"));
  EXPECT_FALSE(link_from("16.0 GT/s PCIe\n", "0\n"));
  EXPECT_FALSE(link_from("16.0 GT/s PCIe\n", "255\n"));
  EXPECT_FALSE(read_sysfs_link(TemporaryFolder().path()));
}

TEST(Pcie, TheCeilingAllowsForTheLineCode) {
  EXPECT_NEAR(gigabytes_per_second({2, 16}), 8, 0.01);
  EXPECT_NEAR(gigabytes_per_second({5, 16}), 63.02, 0.01);
}

}  // namespace
}  // namespace saccade::gpu
