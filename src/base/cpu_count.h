#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace tercel {

/// The CPUs that this process can keep busy: the lesser of its affinity mask and its cgroup quota.
size_t available_cpus();

/// The tightest CPU quota, rounded up, of the cgroups (version 1 or 2) that `membership` lists and
/// of their ancestors. The system's own are "/proc/self/cgroup" and "/sys/fs/cgroup".
std::optional<size_t> cgroup_cpu_quota(const std::filesystem::path& membership,
                                       const std::filesystem::path& mount);

}  // namespace tercel
