// Operators that combine the elements along axes.
#include <cmath>
#include <numbers>
#include <utility>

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
    total = function == Function::Max       ? larger(total, value)
            : function == Function::Min     ? smaller(total, value)
            : function == Function::Product ? wrapping(total) * value
                                            : wrapping(total) + value;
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

enum class Running : uint8_t { Sum, Product, LogSumExp };

Running running_of(const Attributes& attributes) {
  return static_cast<Running>(choice(attributes, "function", {"sum", "product", "log_sum_exp"}));
}

void infer_accumulate(Inference& node) {
  if (running_of(node.attributes()) == Running::LogSumExp) node.require_floating(0);
  resolve_axis(node.attributes().integer("axis"), node.input(0).rank());
  node.output(node.input(0).type, node.input(0).shape);
}

double log_add_exp(double a, double b) {
  return a == b ? a + std::numbers::ln2 : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

template <class T>
void accumulate_with(const Call& call, T start, T (*combine)(T, T)) {
  std::vector<T> values = read<T>(call.inputs[0]);
  const AxisSplit split(call.inputs[0].shape, call.attributes.integer("axis"));
  const bool exclusive = call.attributes.flag("exclusive");
  const bool reverse = call.attributes.flag("reverse");
  for (size_t line = 0; line < split.lines(); ++line) {
    T total = start;
    for (size_t i = 0; i < split.length; ++i) {
      T& value = values[split.offset(line, reverse ? split.length - 1 - i : i)];
      const T before = std::exchange(total, combine(total, value));
      value = exclusive ? before : total;
    }
  }
  write(call.outputs[0], values);
}

void accumulate(const Call& call) {
  const Running function = running_of(call.attributes);
  if (function == Running::LogSumExp) return accumulate_with(call, -HUGE_VAL, log_add_exp);
  const auto run = [&]<class T>(T) {
    function == Running::Sum ? accumulate_with<T>(call, 0, [](T a, T b) { return a + b; })
                             : accumulate_with<T>(call, 1, [](T a, T b) { return a * b; });
  };
  is_floating(call.inputs[0].type) ? run(0.0) : run(uint64_t{0});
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
      // The running total along an axis. An `exclusive` one leaves out the element itself.
      {.name = "Accumulate",
       .inputs = {"x"},
       .attributes = {{"function", "sum"}, {"axis", 0}, {"exclusive", 0}, {"reverse", 0}},
       .infer = infer_accumulate,
       .reference = accumulate},
  };
}

}  // namespace tercel::ops
