tercel_library(runtime arena.cc execution.cc program.cc reference_backend.cc PUBLIC tercel_ir)
