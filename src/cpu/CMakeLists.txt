add_subdirectory(kernels)

tercel_library(cpu
  lower_convolution.cc lower_depthwise_block.cc weights.cc
  backend.cc lower_attention.cc lower_linear.cc lower_rows.cc weight_memory.cc
  lower_elementwise.cc lower_matmul.cc lower_movement.cc lower_pool.cc lower_recurrent.cc
  lower_reduce.cc lower_resize.cc lower_selection.cc
  PUBLIC tercel_cpu_kernels tercel_runtime tercel_ops)
