add_subdirectory(kernels)

tercel_library(cpu
  lower_convolution.cc weights.cc
  backend.cc lower_attention.cc lower_linear.cc lower_rows.cc weight_memory.cc
  PUBLIC tercel_cpu_kernels tercel_runtime tercel_ops)
