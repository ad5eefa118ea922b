tercel_library(engine compile.cc model.cc PUBLIC tercel_cpu tercel_import_hf tercel_passes)
