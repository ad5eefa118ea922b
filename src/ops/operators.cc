#include "ops/operators.h"

#include "ops/family.h"

namespace tercel {

const OperatorSet& operators() {
  static const OperatorSet all = [] {
    OperatorSet set;
    for (const auto family : {
             ops::attention_family,
             ops::elementwise_family,
             ops::indexing_family,
             ops::matrix_family,
             ops::normalization_family,
             ops::shape_family,
         }) {
      for (Operator& op : family()) set.add(std::move(op));
    }
    return set;
  }();
  return all;
}

}  // namespace tercel
