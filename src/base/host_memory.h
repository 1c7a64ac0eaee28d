#pragma once

#include <cstddef>
#include <filesystem>

namespace saccade {

// The bytes that this process could still fill without swapping, given the limits of its cgroup and
// those above it. The largest number when that cannot be told. `proc` and `sys` are under `root`.
std::size_t free_host_memory(const std::filesystem::path& root = "/");

// The allocator would keep the copies of the weights that loading makes, and a model that is gone.
void return_free_memory();

}  // namespace saccade
