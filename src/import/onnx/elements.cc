#include "import/onnx/elements.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/convert.h"
#include "base/element_type.h"

namespace tercel::onnx {
namespace {

/// How many nodes are looked at for one element.
constexpr int kMaxSteps = 64;

/// A number that floating point holds exactly, as long as sizes are below 2^24. A quotient by other
/// than a power of two is not: it is only good for being rounded to a whole number.
struct Fraction {
  Dim numerator;
  int64_t denominator = 1;

  bool is_exact() const { return std::has_single_bit(static_cast<uint64_t>(denominator)); }
  Dim floor() const { return floor_divide(numerator, denominator); }
  Dim ceil() const { return ceil_divide(numerator, denominator); }
  Dim truncated() const {
    if (denominator == 1 || numerator.is_nonnegative()) return floor();
    return max(floor(), 0) + min(ceil(), 0);
  }
};

using Element = std::optional<Fraction>;

Element constant_element(const Tensor& tensor, size_t index) {
  double number = 0;
  convert(tensor.type(), &tensor.bytes()[index * size_of(tensor.type())], ElementType::Float64,
          &number, 1);
  for (int64_t denominator = 1; denominator <= 64 && std::abs(number) < 0x1p24;
       denominator *= 2, number *= 2) {
    if (number == std::floor(number)) return Fraction{static_cast<int64_t>(number), denominator};
  }
  return std::nullopt;
}

Element arithmetic(const Node& node, const Fraction& a, const Fraction& b) {
  const int64_t both = a.denominator * b.denominator;
  if (!a.is_exact() || !b.is_exact() || both > 4096) return std::nullopt;
  const Dim left = a.numerator * b.denominator;
  const Dim right = b.numerator * a.denominator;
  if (node.is("Add")) return Fraction{left + right, both};
  if (node.is("Sub")) return Fraction{left - right, both};
  if (node.is("Mul")) return Fraction{a.numerator * b.numerator, both};
  if (node.is("Min")) return Fraction{min(left, right), both};
  if (node.is("Max")) return Fraction{max(left, right), both};
  const int64_t divisor = right.constant().value_or(0);
  if (!node.is("Div") || divisor <= 0 || divisor >= (1 << 24)) return std::nullopt;
  return Fraction{left, divisor};
}

class Tracer {
 public:
  /// Nothing if the value is unknown there, or has no such element.
  Element element(const Value& value, size_t index) {
    if (value.contents)
      return index < value.contents->size() ? Element(Fraction{(*value.contents)[index]})
                                            : std::nullopt;
    if (value.constant)
      return index < value.constant->size() ? constant_element(*value.constant, index)
                                            : std::nullopt;
    using enum ElementType;
    const bool wide = value.type == Float32 || value.type == Float64 || value.type == Int32 ||
                      value.type == Int64;
    if (!wide || value.producer == nullptr || value.rank() > 1 || ++steps_ > kMaxSteps)
      return std::nullopt;
    const Element result = computed(*value.producer, index);
    return result && is_integer(value.type) ? Fraction{result->truncated()} : result;
  }

 private:
  Element computed(const Node& node, size_t index) {
    if (node.is("Reshape") || node.is("Cast")) return element(*node.inputs[0], index);
    if (node.is("Floor") || node.is("Ceil")) {
      const Element x = element(*node.inputs[0], index);
      return x ? Element(Fraction{node.is("Floor") ? x->floor() : x->ceil()}) : x;
    }
    if (node.is("Concat")) return concatenated(node, index);
    if (node.is("Slice")) return sliced(node, index);
    if (node.inputs.size() != 2 || !node.inputs[0] || !node.inputs[1] ||
        node.attributes != Attributes())
      return std::nullopt;
    const auto operand = [&](const Value* x) {
      return element(*x, product(x->shape) == 1 ? 0 : index);
    };
    const Element a = operand(node.inputs[0]);
    const Element b = operand(node.inputs[1]);
    return a && b ? arithmetic(node, *a, *b) : std::nullopt;
  }

  Element concatenated(const Node& node, size_t index) {
    for (const Value* part : node.inputs) {
      const auto length = part->shape[0].constant();
      if (!length) break;
      if (std::cmp_less(index, *length)) return element(*part, index);
      index -= *length;
    }
    return std::nullopt;
  }

  Element sliced(const Node& node, size_t index) {
    if (node.inputs[0]->rank() != 1) return std::nullopt;
    const Dim step = node.attributes.integers("steps")[0];
    const auto source =
        (node.attributes.dims("starts")[0] + step * static_cast<int64_t>(index)).constant();
    return source ? element(*node.inputs[0], *source) : std::nullopt;
  }

  int steps_ = 0;
};

}  // namespace

std::vector<std::optional<Dim>> symbolic_elements(const Value& value, size_t count) {
  std::vector<std::optional<Dim>> elements(count);
  for (size_t i = 0; i < count; ++i) {
    const Element element = Tracer().element(value, i);
    if (element && element->denominator == 1) elements[i] = element->numerator;
  }
  return elements;
}

}  // namespace tercel::onnx
