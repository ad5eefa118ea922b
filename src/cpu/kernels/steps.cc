// Arithmetic on floats comes from the row kernels. Masks and indices are far fewer, and get plain
// loops that the compiler vectorises.
#include "cpu/kernels/steps.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/convert.h"

namespace tercel::cpu {
namespace {

using Function = void (*)(const StepOperands&, void*, size_t);
using Bool = uint8_t;

template <class T, class Result, class Operation>
Function unary(Operation) {
  return [](const StepOperands& in, void* out, size_t count) {
    const auto* x = static_cast<const T*>(in[0]);
    std::transform(x, x + count, static_cast<Result*>(out), Operation());
  };
}

template <class T, class Result = T, class Operation>
Function binary(Operation) {
  return [](const StepOperands& in, void* out, size_t count) {
    const auto* a = static_cast<const T*>(in[0]);
    std::transform(a, a + count, static_cast<const T*>(in[1]), static_cast<Result*>(out),
                   Operation());
  };
}

template <class T>
void where(const StepOperands& in, void* out, size_t count) {
  const auto* condition = static_cast<const Bool*>(in[0]);
  const auto* a = static_cast<const T*>(in[1]);
  const auto* b = static_cast<const T*>(in[2]);
  for (size_t i = 0; i < count; ++i) {
    // Reading both sides first leaves no branch.
    const T yes = a[i];
    const T no = b[i];
    static_cast<T*>(out)[i] = condition[i] != 0 ? yes : no;
  }
}

template <class T>
Function ordering(std::string_view op) {
  if (op == "Equal") return binary<T, Bool>(std::equal_to());
  if (op == "Less") return binary<T, Bool>(std::less());
  if (op == "LessOrEqual") return binary<T, Bool>(std::less_equal());
  return op == "Where" ? where<T> : nullptr;
}

template <class T>
Function integer(std::string_view op) {
  using Wrapping = std::make_unsigned_t<T>;
  if (op == "Add") return binary<Wrapping>(std::plus());
  if (op == "Sub") return binary<Wrapping>(std::minus());
  if (op == "Mul") return binary<Wrapping>(std::multiplies());
  if (op == "Min") return binary<T>([](T a, T b) { return std::min(a, b); });
  if (op == "Max") return binary<T>([](T a, T b) { return std::max(a, b); });
  return ordering<T>(op);
}

Function boolean(std::string_view op) {
  if (op == "And") return binary<Bool>(std::bit_and());
  if (op == "Or") return binary<Bool>(std::bit_or());
  if (op == "Xor") return binary<Bool>(std::bit_xor());
  if (op == "Not") return unary<Bool, Bool>(std::logical_not());
  return ordering<Bool>(op);
}

StepKernel real(const RowKernels& rows, std::string_view op, std::array<float, 2> parameters) {
  if (const UnaryKernel kernel = rows.unary(op)) {
    return [=](const StepOperands& in, void* out, size_t count) {
      kernel(static_cast<const float*>(in[0]), static_cast<float*>(out), 1, count, 0);
    };
  }
  if (const ParametricKernel kernel = rows.parametric(op)) {
    return [=](const StepOperands& in, void* out, size_t count) {
      kernel(static_cast<const float*>(in[0]), parameters[0], parameters[1],
             static_cast<float*>(out), count);
    };
  }
  if (const BinaryKernel kernel = rows.binary(op)) {
    return [=](const StepOperands& in, void* out, size_t count) {
      kernel(static_cast<const float*>(in[0]), static_cast<const float*>(in[1]),
             static_cast<float*>(out), count);
    };
  }
  if (op == "IsNaN") return unary<float, Bool>([](float x) { return std::isnan(x); });
  if (op == "Pow") return binary<float>([](float a, float b) { return std::pow(a, b); });
  return ordering<float>(op);
}

}  // namespace

StepKernel step_kernel(const RowKernels& rows, std::string_view op, ElementType type,
                       ElementType result, std::array<float, 2> parameters) {
  if (op == "Cast") {
    return [=](const StepOperands& in, void* out, size_t count) {
      convert(type, in[0], result, out, count);
    };
  }
  if (type == ElementType::Float32) return real(rows, op, parameters);
  if (type == ElementType::Int64) return integer<int64_t>(op);
  if (type == ElementType::Int32) return integer<int32_t>(op);
  return type == ElementType::Bool ? boolean(op) : nullptr;
}

}  // namespace tercel::cpu
