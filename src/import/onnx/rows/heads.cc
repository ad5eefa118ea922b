#include "import/onnx/rows/heads.h"

#include <cmath>

namespace tercel::onnx {

Term split_heads(const Term& x, int64_t heads) {
  if (heads < 1) fail(ErrorCode::InvalidArgument, "there must be a head, got {}", heads);
  const Dims shape = x.with_rank(3, 3).shape();
  return x.reshape({shape[0], shape[1], heads, floor_divide(shape[2], heads)}).move_axis(2, 1);
}

Term merge_heads(const Term& x) {
  return x.move_axis(1, 2).reshape({x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Term repeat_heads(const Term& x, const Dim& heads) {
  if (x.dim(1) == heads) return x;
  const Dims groups{x.dim(0), x.dim(1), floor_divide(heads, x.dim(1)), x.dim(2), x.dim(3)};
  return x.unsqueeze(2).expand(groups).reshape({x.dim(0), heads, x.dim(2), x.dim(3)});
}

Term with_past(Builder& builder, Value* past, const Term& x) {
  return past ? Term(builder, past).concat(x, 2) : x;
}

Value* hiding(Value* bias, const Term& allowed, const Term& penalty) {
  return penalty.like(0).where(allowed, penalty).plus(bias).value();
}

double attention_scale(OnnxNode& node, const Term& query) {
  const double scale = node.number("scale", 0);
  return scale != 0 ? scale : 1 / std::sqrt(node.known(query.dim(3)));
}

Term attend(OnnxNode& node, const Term& query, const Term& key, const Term& value, Value* bias,
            double scale) {
  const int64_t heads = node.known(query.dim(1));
  const auto merged = [&](const Term& x, const Dim& width) {
    const Dims shape{x.dim(0), heads, x.dim(2), node.known(width)};
    return merge_heads(repeat_heads(x, query.dim(1)).reshape(shape)).value();
  };
  return {node, node.add("Attention",
                         {merged(query, query.dim(3)), merged(key, query.dim(3)),
                          merged(value, value.dim(3)), bias},
                         {{"heads", heads}, {"scale", scale}})};
}

}  // namespace tercel::onnx
