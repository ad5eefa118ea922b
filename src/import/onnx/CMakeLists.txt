tercel_library(import_onnx
  rows.cc
  rows/constant.cc
  PUBLIC tercel_ops tercel_hub tercel_passes)
