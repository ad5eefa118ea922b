tercel_library(tools
  benchmark.cc inputs.cc inspect.cc npy.cc number_text.cc run_files.cc steps.cc trace.cc verify.cc
  PUBLIC tercel_engine)
