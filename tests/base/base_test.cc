#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <numeric>
#include <thread>

#include "base/convert.h"
#include "base/cpu_count.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "base/thread_pool.h"
#include "support/support.h"

namespace tercel {
namespace {

using test::error_of;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Tensor, CopiesShareAndClonesDoNot) {
  Tensor tensor({2}, std::vector<int64_t>{1, 2});
  const Tensor copy = tensor;
  const Tensor clone = tensor.clone();
  tensor.values<int64_t>()[0] = 7;
  EXPECT_EQ(copy.values<int64_t>()[0], 7);
  EXPECT_EQ(clone.values<int64_t>()[0], 1);
}

TEST(Tensor, RefusesBadShapesAndTypes) {
  EXPECT_THAT(error_of([] { Tensor(ElementType::Float32, {2, -1}); }), HasSubstr("negative"));
  EXPECT_THAT(error_of([] { Tensor(ElementType::Int8, {0, 1L << 40, 1L << 40}); }),
              HasSubstr("2^40"));
  EXPECT_THAT(error_of([] { Tensor({3}, std::vector<float>{1}); }), HasSubstr("12 bytes, got 4"));
  EXPECT_EQ(error_of([] { Tensor().values<uint16_t>(); }), "expected a uint16 tensor, got float32");
}

TEST(Convert, WidensEveryFloat16AsIeee754DefinesIt) {
  std::vector<uint16_t> halves(1 << 16);
  std::iota(halves.begin(), halves.end(), 0);
  std::vector<float> floats(halves.size());
  parallel_for(1, 1, [&](size_t, size_t) {
    convert(ElementType::Float16, halves.data(), ElementType::Float32, floats.data(),
            floats.size());
  });
  for (const int half : halves) {
    const int exponent = half >> 10 & 31;
    const int fraction = half & 1023;
    if (exponent == 31 && fraction != 0) {
      ASSERT_TRUE(std::isnan(floats[half]));
      continue;
    }
    const double magnitude = exponent == 31  ? INFINITY
                             : exponent == 0 ? std::ldexp(fraction, -24)
                                             : std::ldexp(1024 + fraction, exponent - 25);
    ASSERT_EQ(floats[half], half >> 15 ? -magnitude : magnitude) << half;
  }
}

TEST(Convert, NarrowsToTheNearestEven) {
  const auto through = [](ElementType type, const std::vector<double>& values) {
    const Tensor wide({std::ssize(values)}, values);
    const Tensor back = convert(convert(wide, type), ElementType::Float64);
    return std::vector(back.values<double>().begin(), back.values<double>().end());
  };
  EXPECT_THAT(through(ElementType::Float16, {2049, 2051, 65519, -65520, 0x1p-25, 0x3p-25, 0.1}),
              ElementsAre(2048, 2052, 65504, -INFINITY, 0, 0x1p-23, 0.0999755859375));
  EXPECT_THAT(through(ElementType::BFloat16, {257, 259, -0.1, 1e39}),
              ElementsAre(256, 260, -0.10009765625, INFINITY));
  EXPECT_THAT(through(ElementType::Int8, {-1.9, 200, NAN}), ElementsAre(-1, -56, 0));
  EXPECT_THAT(through(ElementType::UInt64, {0x1p63, 1e30}), ElementsAre(0x1p63, 0x1p64));
  EXPECT_THAT(through(ElementType::Bool, {0.5, -0.0, NAN}), ElementsAre(1, 0, 1));
}

TEST(MappedFile, StaysReadableAfterEviction) {
  const test::TemporaryFolder folder;
  const MappedFile file(folder.write("a", std::string(20000, 'x')));
  evict_mapped(file.owner(), file.bytes().subspan(100));
  EXPECT_EQ(file.text(), std::string(20000, 'x'));

  const Tensor owned({1 << 20}, std::vector<float>(1 << 20, 1));
  evict_mapped(owned.owner(), owned.bytes());
  EXPECT_EQ(owned.values<float>()[5000], 1);

  EXPECT_EQ(MappedFile(folder.write("empty", "")).text(), "");
  EXPECT_THAT(error_of([&] { MappedFile(folder.path() / "b"); }), HasSubstr("b: No such file"));
  EXPECT_THAT(error_of([&] { MappedFile{folder.path()}; }), HasSubstr("not a regular file"));
}

TEST(CpuCount, TakesTheTightestQuotaOfEitherCgroupVersion) {
  const test::TemporaryFolder root;
  const auto quota = [&](std::string_view membership) {
    return cgroup_cpu_quota(root.write("membership", membership), root.path());
  };
  root.write("pod/cpu.max", "250000 100000\n");
  root.write("pod/app/cpu.max", "max 100000\n");
  root.write("cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  root.write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(quota("0::/pod/app\n"), 3);
  EXPECT_EQ(quota("0::/\n"), std::nullopt);
  EXPECT_EQ(quota("5:cpuset:/\n4:cpu,cpuacct:/docker/1\n"), 1);
}

std::vector<int> count_visits(size_t threads, size_t tasks) {
  std::vector<int> visits(tasks);
  std::vector<std::atomic<int>> occupants(threads);
  parallel_for(threads, tasks, [&](size_t task, size_t seat) {
    visits[task] += ++occupants.at(seat);
    --occupants[seat];
  });
  return visits;
}

TEST(ThreadPool, RunsEachTaskOnceForConcurrentCallers) {
  std::vector<std::jthread> callers;
  for (const size_t threads : {1, 2, 3, 16}) {
    callers.emplace_back([threads] {
      for (size_t tasks = 0; tasks < 300; ++tasks)
        ASSERT_THAT(count_visits(threads, tasks), Each(1));
    });
  }
}

TEST(ThreadPool, PassesOnAnErrorAndStillWorks) {
  const auto body = [](size_t task, size_t) {
    if (task == 77) fail(ErrorCode::InvalidArgument, "task {}", task);
  };
  EXPECT_EQ(error_of([&] { parallel_for(4, 100, body); }), "task 77");
  EXPECT_THAT(count_visits(4, 100), Each(1));
}

// Returns only if two threads are in the loop at once.
void meet(FunctionRef<void(size_t)> action) {
  std::atomic<int> arrived = 0;
  parallel_for(2, 2, [&](size_t task, size_t) {
    action(task);
    for (++arrived; arrived < 2;) std::this_thread::yield();
  });
}

TEST(ThreadPool, FlushesDenormalsOnEveryThreadAndRestoresTheMode) {
  volatile float tiny = 1e-38F;
  std::vector<float> results(2);
  meet([&](size_t task) { results[task] = tiny / 8; });
  EXPECT_THAT(results, ElementsAre(0, 0));
  EXPECT_GT(tiny / 8, 0);
}

TEST(ThreadPool, HasThreadsAgainAfterFork) {
  meet([](size_t) {});
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    meet([](size_t) {});
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace tercel
