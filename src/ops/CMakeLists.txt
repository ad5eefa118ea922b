tercel_library(ops
  attention.cc
  convolution.cc
  elementwise.cc
  indexing.cc
  matrix.cc
  normalization.cc
  operators.cc
  reference.cc
  shape.cc
  window.cc
  PUBLIC tercel_ir)
