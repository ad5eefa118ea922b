#include "base/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

#include "base/shape.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

// No limit reads "max" in version 2 and -1 in version 1.
std::optional<size_t> quota_in(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return divide_up(quota, period);
}

}  // namespace

std::optional<size_t> cgroup_cpu_quota(const fs::path& membership, const fs::path& mount) {
  std::optional<size_t> tightest;
  std::ifstream file(membership);
  // Each line is "hierarchy:controllers:path", with no controllers in version 2.
  for (std::string id, controllers, group; std::getline(file, id, ':') &&
                                           std::getline(file, controllers, ':') &&
                                           std::getline(file, group);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // A container may see its own group at the mount's root, which the walk upwards ends on.
    for (fs::path path = fs::path(group).relative_path();; path = path.parent_path()) {
      if (const auto quota = quota_in(mount / controllers / path)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (path.empty()) break;
    }
  }
  return tightest;
}

size_t available_cpus() {
  std::array<cpu_set_t, 8> mask{};  // 8,192 CPUs, the most that Linux can be built for.
  sched_getaffinity(0, sizeof(mask), mask.data());
  const size_t allowed = std::max(1, CPU_COUNT_S(sizeof(mask), mask.data()));
  return std::min(allowed,
                  cgroup_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(allowed));
}

}  // namespace tercel
