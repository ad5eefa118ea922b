#include "base/relative_error.h"

#include <cmath>

#include "base/convert.h"

namespace tercel {

double relative_error(const Tensor& actual, const Tensor& expected) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) return INFINITY;
  const Tensor wide_actual = convert(actual, ElementType::Float64);
  const Tensor wide_expected = convert(expected, ElementType::Float64);
  const std::span<const double> a = wide_actual.values<double>();
  const std::span<const double> b = wide_expected.values<double>();
  // The square of a float64 may not fit one.
  long double difference = 0;
  long double norm = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::isfinite(a[i]) && std::isfinite(b[i])) {
      const long double right = b[i];
      difference += (a[i] - right) * (a[i] - right);
      norm += right * right;
    } else if (a[i] != b[i] && !(std::isnan(a[i]) && std::isnan(b[i]))) {
      return INFINITY;
    }
  }
  return difference == 0 ? 0 : static_cast<double>(std::sqrt(difference / norm));
}

}  // namespace tercel
