find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

tercel_library(import_onnx
  deferred.cc
  elements.cc
  import.cc
  node.cc
  order.cc
  proto.cc
  rows.cc
  scope.cc
  subgraph.cc
  tensors.cc
  term.cc
  rows/activation.cc
  rows/arithmetic.cc
  rows/attention.cc
  rows/constant.cc
  rows/control.cc
  rows/heads.cc
  rows/indexing.cc
  rows/matrix.cc
  rows/microsoft.cc
  rows/movement.cc
  rows/normalization.cc
  rows/packing.cc
  rows/quantized.cc
  rows/random.cc
  rows/recurrent.cc
  rows/reduction.cc
  rows/sampling.cc
  rows/sequence.cc
  rows/shape.cc
  rows/signal.cc
  rows/window.cc
  PUBLIC tercel_ops tercel_hub tercel_passes)
target_include_directories(tercel_import_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
