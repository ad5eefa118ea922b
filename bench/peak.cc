// tercel_peak THREADS: prints the float32 GFLOP/s of multiply-adds that touch no memory.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "base/thread_pool.h"
#include "cpu/kernels/instruction_sets.h"

int main(int argc, char** argv) {
  const size_t threads = argc > 1 ? std::max(1L, std::strtol(argv[1], nullptr, 10)) : 1;
  const auto spin = tercel::cpu::instruction_sets().front().rows->multiply_add_in_registers;
  constexpr size_t kTasksPerThread = 64;
  constexpr size_t kOperations = 20'000'000;
  double best = 0;
  for (int round = 0; round < 40; ++round) {
    const auto start = std::chrono::steady_clock::now();
    tercel::parallel_for(threads, threads * kTasksPerThread,
                         [&](size_t, size_t) { spin(kOperations); });
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, 1e-9 * threads * kTasksPerThread * kOperations / time.count());
  }
  std::printf("%.1f\n", best);
}
