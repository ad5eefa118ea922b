tercel_library(import_hf
  bert.cc checkpoint.cc distilbert.cc import.cc safetensors.cc transformer.cc
  PUBLIC tercel_ops tercel_hub)
