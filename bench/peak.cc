// tercel_peak THREADS: prints the float32 GFLOP/s of multiply-adds that touch no memory.
#include <cstdio>
#include <cstdlib>

#include "tercel/benchmark.h"

int main(int argc, char** argv) {
  const size_t threads = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 1;
  std::printf("%.1f\n", 1e-9 * tercel::arithmetic_peak(threads));
}
