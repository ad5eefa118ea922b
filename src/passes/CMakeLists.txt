tercel_library(passes
  duplicates.cc fold.cc layout.cc optimize.cc pattern.cc rearrangement.cc rewriter.cc simplify.cc
  values.cc
  fuse_activation.cc fuse_attention.cc fuse_conv.cc fuse_elementwise.cc fuse_linear.cc
  fuse_norm.cc fuse_depthwise_block.cc fuse_resize.cc
  PUBLIC tercel_ops)
