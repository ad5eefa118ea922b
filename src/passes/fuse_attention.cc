// Attention, from a product of a softmax of a product.
//
// Between the first product and the softmax may stand any chain of scales, sums and masks, which
// becomes one scale and one bias. How the heads were split off is not matched at all: the
// replacement transposes them back, and those Transposes cancel against the exporter's.
#include <algorithm>
#include <cmath>

#include "base/element_type.h"
#include "ir/operator.h"
#include "passes/fusions.h"
#include "passes/rearrangement.h"
#include "passes/values.h"

namespace tercel::passes {
namespace {

constexpr size_t kMaxSteps = 10;
// Adding a score to a number this low does not change it, so to add it is to put it in its place.
constexpr double kAbsorbing = -1e30;

Dims leading(const Dims& shape) { return {shape.begin(), shape.end() - 2}; }
Dims last_two(const Dims& shape) { return {shape.end() - 2, shape.end()}; }

Dims joined(Dims shape, const Dims& more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}

bool regroups_matrices(const Node& node) {
  return node.is("Reshape") && node.inputs[0]->rank() >= 2 && node.outputs[0]->rank() >= 2 &&
         last_two(node.inputs[0]->shape) == last_two(node.outputs[0]->shape);
}

// A node, and which of its inputs carries the scores.
struct Step {
  Node* node;
  size_t side;

  Value* scores() const { return node->inputs[side]; }
  // The other operand, or the other choice of a Where.
  Value* other() const { return node->inputs[node->is("Where") ? 3 - side : 1 - side]; }
  bool adds() const { return node->is("Add") || node->is("Sub"); }
  bool fills() const { return node->is("Where") || node->is("Max"); }

  bool is_possible() const {
    if (node->is("Where")) return side > 0 && scalar_of(other());
    if (node->is("Max")) return scalar_of(other()).has_value();
    if (const auto scaled = as_scaled(*node)) return scaled->value == scores();
    return node->is("Add") || (side == 0 && node->is("Sub")) || node->is("Expand") ||
           regroups_matrices(*node);
  }
};

// softmax(steps(product)), the optional guard, and the product with the values.
struct Chain {
  explicit Chain(Node& last) : root(last) {
    Value* weights = root.inputs[0];
    while (weights->producer && regroups_matrices(*weights->producer)) {
      nodes.push_back(weights->producer);
      weights = weights->producer->inputs[0];
    }
    if (Node* where = made_by(weights, "Where")) {
      Node* test = made_by(where->inputs[0], "IsNaN");
      weights = where->inputs[2];
      if (!test || test->inputs[0] != weights || scalar_of(where->inputs[1]) != 0.0) return;
      nodes.insert(nodes.end(), {where, test});
      guarded = true;
    }
    softmax = made_by(weights, "Softmax");
    if (softmax == nullptr || !trace(softmax->inputs[0], 0)) return;
    nodes.push_back(softmax);
    for (const Step& step : steps) nodes.push_back(step.node);
    nodes.push_back(product);
  }

  bool trace(const Value* scores, size_t depth) {
    Node* node = scores->producer;
    if (node == nullptr || depth == kMaxSteps) return false;
    if (node->is("MatMul")) product = node;
    for (size_t side = 0; product == nullptr && side < node->inputs.size(); ++side) {
      const Step step{node, side};
      if (step.is_possible() && trace(step.scores(), depth + 1)) steps.push_back(step);
    }
    return product != nullptr;
  }

  bool is_regrouped() const {
    return std::ranges::any_of(nodes, [](const Node* node) { return node->is("Reshape"); });
  }

  // The leading axes that the masks are written for.
  Dims frame() const {
    const auto mask =
        std::ranges::find_if(steps, [](const Step& step) { return step.adds() || step.fills(); });
    return leading((is_regrouped() && mask != steps.end() ? *mask->node : root).outputs[0]->shape);
  }

  Node& root;
  Node* softmax = nullptr;
  Node* product = nullptr;
  bool guarded = false;
  /// From the product to the softmax.
  std::vector<Step> steps;
  std::vector<Node*> nodes;
};

bool find_attention(Value* value, Match& match) {
  Node* root = made_by(value, "MatMul");
  if (root == nullptr || !is_floating(value->type)) return false;
  const Chain chain(*root);
  if (chain.product == nullptr) return false;
  match.include(root);
  for (Node* node : chain.nodes) match.include(node);
  return true;
}

// The last two sizes of a product's second operand, as it is multiplied.
Dims multiplied_sizes(const Node& product) {
  Dims sizes = last_two(product.inputs[1]->shape);
  if (product.attributes.flag("transposed")) std::swap(sizes[0], sizes[1]);
  return sizes;
}

const char* check_steps(const Chain& chain) {
  const Dims frame = chain.frame();
  double later_scale = 1;
  for (size_t i = chain.steps.size(); i-- > 0;) {
    const Step& step = chain.steps[i];
    const Dims& shape = step.node->outputs[0]->shape;
    if (const auto scaled = as_scaled(*step.node)) later_scale *= scaled->factor;
    if (!std::isfinite(later_scale)) return "the scale is not finite";
    if (step.fills() &&
        !(std::max(*scalar_of(step.other()), *scalar_of(step.other()) * later_scale) <= kAbsorbing))
      return "the mask's value is not low enough to outweigh every score";
    if (step.adds() || step.fills()) {
      if (frame.size() > 2) return "the mask has more than four axes";
      if (chain.is_regrouped() && leading(shape) != frame) return "the masks have different axes";
    }
    if (chain.is_regrouped() && !step.node->is("Reshape") && shape != step.scores()->shape)
      return "the scores are both broadcast and reshaped";
  }
  return nullptr;
}

const char* check_attention(const Match& match) {
  const Chain chain(match.root());
  for (const Node* product : {chain.product, &chain.root}) {
    const Value& a = *product->inputs[0];
    const Value& b = *product->inputs[1];
    if (a.rank() < 2 || a.rank() != b.rank() || b.constant) return kUnrelated;
    if (chain.is_regrouped() && leading(a.shape) != leading(b.shape))
      return "the scores are both broadcast and reshaped";
  }
  const int64_t axis = chain.softmax->attributes.integer("axis");
  if (axis != -1 && axis + 1 != std::ssize(chain.softmax->inputs[0]->shape))
    return "the softmax is not over the keys";
  const Dims frame = chain.frame();
  const Dims key = multiplied_sizes(*chain.product);
  const Dims value = multiplied_sizes(chain.root);
  if (!(key[0].constant() > 0) || !(value[1].constant() > 0) ||
      (frame.size() >= 2 && !(frame.back().constant() > 0)))
    return "the heads have no fixed number or width";
  if (key[1] == 1 && value[0] != 1) return "one key is broadcast over the values";
  return check_steps(chain);
}

// Caches, and heads that were repeated for a group of queries, are too large to transpose.
bool is_kept_by_head(Value* value) {
  const Node* source = before_reshapes(value)->producer;
  return source == nullptr || source->is("Concat") || source->is("Expand");
}

class Replacement {
 public:
  Replacement(Builder& builder, const Chain& chain)
      : builder_(builder), chain_(chain), frame_(chain.frame()) {}

  Value* build() {
    const Dims& shape = chain_.root.outputs[0]->shape;
    const Dim queries = last_two(shape)[0];
    Value* query = unscaled(chain_.product->inputs[0]);
    Value* key = unscaled(chain_.product->inputs[1]);
    Value* value = chain_.root.inputs[1];
    Value* bias = fold_steps();
    const Dims batch_and_heads = split_frame(query, bias);
    if (bias && frame_.size() == 1 && bias->rank() == 3 && bias->shape[0] != 1) {
      const Dims front = bias->shape[0] == frame_[0] ? batch_and_heads : Dims{bias->shape[0], 1};
      bias = reshaped(builder_, bias, joined(front, last_two(bias->shape)));
    }

    // Each as [batch, heads, length, head width].
    const auto by_head = [&](Value* x, const Dims& sizes, bool swap) {
      if (!chain_.is_regrouped()) x = expanded(builder_, x, joined(frame_, sizes));
      x = reshaped(builder_, x, joined(batch_and_heads, sizes));
      return swap ? transposed(builder_, x, {0, 1, 3, 2}) : x;
    };
    const auto side_by_side = [&](Value* x) {
      return reshaped(builder_, transposed(builder_, x, {0, 2, 1, 3}),
                      {x->shape[0], x->shape[2], x->shape[1] * x->shape[3]});
    };
    query = side_by_side(by_head(query, {queries, multiplied_sizes(*chain_.product)[0]}, false));
    key = by_head(key, last_two(key->shape), !chain_.product->attributes.flag("transposed"));
    value = by_head(value, last_two(value->shape), chain_.root.attributes.flag("transposed"));
    if (!is_kept_by_head(chain_.root.inputs[1])) {
      key = side_by_side(key);
      value = side_by_side(value);
    }
    const Dim& heads = batch_and_heads[1];
    Value* y = builder_.add(
        "Attention", {query, key, value, bias},
        {{"heads", *heads.constant()}, {"scale", scale_}, {"guarded", chain_.guarded ? 1 : 0}});
    y = builder_.reshape(y, {batch_and_heads[0], queries, heads, shape.back()});
    return reshaped(builder_, transposed(builder_, y, {0, 2, 1, 3}), shape);
  }

 private:
  // `x` without the numbers that it was multiplied by, even before it was rearranged.
  Value* unscaled(Value* x, int depth = 0) {
    const Node* node = x->producer;
    if (node == nullptr || depth == kMaxSteps || x->readers.size() != 1) return x;
    if (const auto scaled = as_scaled(*node);
        scaled && scaled->value->shape == x->shape && std::isfinite(scaled->factor)) {
      scale_ *= scaled->factor;
      return unscaled(scaled->value, depth + 1);
    }
    if (!node->is("Reshape") && !node->is("Transpose")) return x;
    Value* source = unscaled(node->inputs[0], depth + 1);
    return source == node->inputs[0] ? x : builder_.add(node->op->name, {source}, node->attributes);
  }

  // Returns the bias, or null for none.
  Value* fold_steps() {
    const ElementType type = chain_.root.outputs[0]->type;
    Value* bias = nullptr;
    for (const Step& step : chain_.steps) {
      if (const auto scaled = as_scaled(*step.node)) {
        scale_ *= scaled->factor;
        if (bias == nullptr) continue;
      } else if (!step.adds() && !step.fills()) {
        continue;
      } else if (bias == nullptr && step.node->is("Add")) {
        bias = step.other();
        continue;
      }
      // The step does to the bias what it did to the scores.
      std::vector<Value*> inputs = step.node->inputs;
      inputs[step.side] = bias ? bias : builder_.scalar(0, type);
      bias = builder_.add(step.node->op->name, inputs);
    }
    return bias;
  }

  // Some exporters merge the heads into the batch. They are split again if the bias allows it.
  Dims split_frame(const Value* query, const Value* bias) const {
    if (frame_.size() >= 2)
      return {product(std::span(frame_).first(frame_.size() - 1)), frame_.back()};
    const Node* merging = query->producer;
    if (frame_.size() == 1 && merging && regroups_matrices(*merging)) {
      const Dims front = leading(merging->inputs[0]->shape);
      const bool fits =
          !bias || bias->rank() < 3 || bias->shape[0] == 1 || bias->shape[0] == frame_[0];
      if (fits && front.size() == 2 && front[1].constant() > 0 && product(front) == frame_[0])
        return front;
    }
    return {product(frame_), 1};
  }

  Builder& builder_;
  const Chain& chain_;
  Dims frame_;
  double scale_ = 1;
};

}  // namespace

std::vector<Rule> attention_fusions() {
  return {{"attention", found(find_attention), check_attention,
           [](Builder& builder, const Match& match) {
             const Chain chain(match.root());
             return Replacement(builder, chain).build();
           }}};
}

}  // namespace tercel::passes
