#include "ops/operators.h"

#include <unordered_set>

#include "ir/operator.h"

namespace tercel::ops {

std::vector<Operator> attention_family();
std::vector<Operator> binary_family();
std::vector<Operator> chain_family();
std::vector<Operator> convolution_family();
std::vector<Operator> depthwise_block_family();
std::vector<Operator> elementwise_family();
std::vector<Operator> fourier_family();
std::vector<Operator> indexing_family();
std::vector<Operator> matrix_family();
std::vector<Operator> movement_family();
std::vector<Operator> nested_family();
std::vector<Operator> normalization_family();
std::vector<Operator> pooling_family();
std::vector<Operator> recurrent_family();
std::vector<Operator> reduction_family();
std::vector<Operator> resize_family();
std::vector<Operator> sampling_family();
std::vector<Operator> selection_family();
std::vector<Operator> shape_family();

}  // namespace tercel::ops

namespace tercel {

const OperatorSet& operators() {
  static const OperatorSet all = [] {
    OperatorSet set;
    for (const auto family : {
             ops::attention_family,   ops::binary_family,          ops::chain_family,
             ops::convolution_family, ops::depthwise_block_family, ops::elementwise_family,
             ops::fourier_family,     ops::indexing_family,        ops::matrix_family,
             ops::movement_family,    ops::nested_family,          ops::normalization_family,
             ops::pooling_family,     ops::recurrent_family,       ops::reduction_family,
             ops::resize_family,      ops::sampling_family,        ops::selection_family,
             ops::shape_family,
         }) {
      for (Operator& op : family()) set.add(std::move(op));
    }
    return set;
  }();
  return all;
}

bool is_elementwise(const Operator& op) {
  static const auto kNames = [] {
    std::unordered_set<std::string_view> names;
    for (const auto family : {ops::elementwise_family, ops::binary_family}) {
      for (const Operator& member : family()) names.insert(member.name);
    }
    return names;
  }();
  return kNames.contains(op.name);
}

}  // namespace tercel
