// Operators that combine the elements along axes.
#include <cmath>

#include "base/element_type.h"
#include "ops/contents.h"
#include "ops/family.h"

namespace tercel::ops {
namespace {

enum class Function : uint8_t { Sum, Mean, Max, Min, Product };

Function function_of(const Attributes& attributes) {
  return static_cast<Function>(
      choice(attributes, "function", {"sum", "mean", "max", "min", "product"}));
}

void infer_reduce(Inference& node) {
  const Value& x = node.input(0);
  const Function function = function_of(node.attributes());
  const Integers& axes = node.attributes().integers("axes");
  require_distinct_axes(axes, x.rank());
  Dims shape = x.shape;
  for (const int64_t axis : axes) shape[axis] = 1;
  std::optional<Dims> contents;
  if (x.contents && !x.contents->empty() && axes.size() == x.rank() && function != Function::Mean) {
    contents = computed_contents(x.type, [&] {
      Dim total = x.contents->front();
      for (const Dim& next : std::span(*x.contents).subspan(1)) {
        total = function == Function::Max       ? max(total, next)
                : function == Function::Min     ? min(total, next)
                : function == Function::Product ? total * next
                                                : total + next;
      }
      return Dims{total};
    });
  }
  node.output(x.type, shape, contents);
}

// The least or the greatest value of `type`.
template <class T>
T extreme(ElementType type, bool greatest) {
  if constexpr (std::is_floating_point_v<T>) {
    return greatest ? INFINITY : -INFINITY;
  } else {
    if (type == ElementType::Bool) return greatest;
    const uint64_t ones = UINT64_MAX >> (64 - 8 * size_of(type));
    if (!name_of(type).starts_with("int")) return greatest ? ones : 0;
    return greatest ? ones / 2 : ~(ones / 2);
  }
}

template <class T>
void reduce_as(const Call& call) {
  // Integers are summed without a sign, so that they wrap around.
  using Total = std::conditional_t<std::is_floating_point_v<T>, T, uint64_t>;
  const Operand& x = call.inputs[0];
  const Operand& y = call.outputs[0];
  const Function function = function_of(call.attributes);
  const bool orders = function == Function::Max || function == Function::Min;
  std::vector<T> totals(y.size, orders ? extreme<T>(x.type, function == Function::Min)
                                       : T(function == Function::Product));
  const std::vector<T> values = read<T>(x);
  const Integers targets = broadcast_offsets(y.shape, x.shape);
  for (size_t i = 0; i < values.size(); ++i) {
    T& total = totals[targets[i]];
    const T value = values[i];
    if (!orders) {
      total = function == Function::Product ? Total(total) * value : Total(total) + value;
    } else if (std::isnan(value) || (function == Function::Max ? value > total : value < total)) {
      total = value;
    }
  }
  if (function == Function::Mean && (x.size > 0 || is_floating(x.type))) {
    const size_t count = x.size / y.size;
    for (T& total : totals) total /= static_cast<T>(count);
  }
  write(y, totals);
}

void reduce(const Call& call) {
  with_wide_type(call.inputs[0].type, [&]<class T>(T) { reduce_as<T>(call); });
}

}  // namespace

std::vector<Operator> reduction_family() {
  return {
      // The reduced axes stay, with the size 1. The maximum and minimum are NaN if any element is,
      // and the type's least and greatest value if there is none.
      {.name = "Reduce",
       .inputs = {"x"},
       .attributes = {{"function", "sum"}, {"axes", Integers()}},
       .infer = infer_reduce,
       .reference = reduce},
  };
}

}  // namespace tercel::ops
