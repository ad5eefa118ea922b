tercel_library(ir
  attributes.cc builder.cc dim.cc graph.cc inference.cc parser.cc printer.cc verifier.cc
  PUBLIC tercel_base)
