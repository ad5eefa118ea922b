tercel_library(passes fold.cc fuse_conv.cc fuse_linear.cc fuse_norm.cc optimize.cc pattern.cc rewriter.cc
  PUBLIC tercel_ops)
