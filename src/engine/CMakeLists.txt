tercel_library(engine compile.cc load.cc model.cc nested_backend.cc
  PUBLIC tercel_cpu tercel_import_hf tercel_import_onnx tercel_passes)
