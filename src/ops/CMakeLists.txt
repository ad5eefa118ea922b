tercel_library(ops
  attention.cc elementwise.cc indexing.cc matrix.cc normalization.cc operators.cc reference.cc
  shape.cc
  PUBLIC tercel_ir)
