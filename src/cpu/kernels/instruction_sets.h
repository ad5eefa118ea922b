// The table of kernels. Each row feeds the back end, the tests and the benchmarks.
#pragma once

#include <string_view>
#include <vector>

#include "cpu/kernels/product_format.h"
#include "cpu/kernels/rows.h"

namespace tercel::cpu {

struct ConvolutionKernels;
struct CopyTile;
struct FoldKernels;
struct ResampleKernels;
struct SelectionKernels;

struct InstructionSet {
  std::string_view name;
  /// Plain float32 multiply-adds.
  const ProductFormat* float32;
  /// The format for products with constant weights.
  const ProductFormat* weights;
  const ConvolutionKernels* convolution;
  const RowKernels* rows;
  const FoldKernels* folds;
  const ResampleKernels* resample;
  void (*copy)(CopyTile);
  const SelectionKernels* selection;
};

/// Those that this CPU can run, fastest first.
const std::vector<InstructionSet>& instruction_sets();

/// The fastest, or the one that the environment variable TERCEL_ISA names.
const InstructionSet& chosen_instruction_set();

}  // namespace tercel::cpu
