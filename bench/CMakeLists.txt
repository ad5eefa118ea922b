find_package(benchmark REQUIRED)

add_executable(tercel_peak peak.cc)
target_link_libraries(tercel_peak PRIVATE tercel)

add_executable(tercel_kernel_bench kernels.cc)
target_link_libraries(tercel_kernel_bench PRIVATE tercel_cpu_kernels benchmark::benchmark)

set_target_properties(tercel_peak tercel_kernel_bench
  PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
