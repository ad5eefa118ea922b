// The discrete Fourier transform.
#include <complex>
#include <numbers>

#include "ops/family.h"

namespace tercel::ops {
namespace {

using Complex = std::complex<double>;

void infer_fourier(Inference& node) {
  node.require_floating(0);
  node.require_rank(0, 2, kMaxRank);
  node.require_equal(node.input(0).shape.back(), 2, "the size of a complex number");
  node.output(node.input(0).type, node.input(0).shape);
}

// Transforms every `stride`-th number of `x`, by Cooley and Tukey's split at the least factor.
// `roots` are the powers of a root of unity of the order `stride` times the length.
void transform(const double* x, size_t stride, std::span<const Complex> roots,
               std::span<Complex> y) {
  const size_t length = y.size();
  if (length == 1) {
    y[0] = {x[0], x[1]};
    return;
  }
  size_t parts = 2;
  while (length % parts != 0) ++parts;
  const size_t part = length / parts;
  std::vector<Complex> partial(length);
  for (size_t p = 0; p < parts; ++p)
    transform(x + 2 * p * stride, stride * parts, roots,
              std::span(partial).subspan(p * part, part));
  for (size_t k = 0; k < length; ++k) {
    y[k] = 0;
    for (size_t p = 0; p < parts; ++p)
      y[k] += partial[p * part + k % part] * roots[p * k % length * stride];
  }
}

void fourier(const Call& call) {
  Numbers values = read(call.inputs[0]);
  const size_t length = call.inputs[0].dim(-2);
  const bool inverse = call.attributes.flag("inverse");
  std::vector<Complex> roots(length);
  for (size_t k = 0; k < length; ++k)
    roots[k] = std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * k / length);
  std::vector<Complex> line(length);
  const double scale = inverse ? 1.0 / length : 1;
  for (size_t next = 0; next < values.size();) {
    transform(&values[next], 1, roots, line);
    for (const Complex& value : line) {
      values[next++] = value.real() * scale;
      values[next++] = value.imag() * scale;
    }
  }
  write(call.outputs[0], values);
}

}  // namespace

std::vector<Operator> fourier_family() {
  return {
      // Of [..., length, 2], with the real and imaginary parts last. The inverse divides by length.
      {.name = "Fourier",
       .inputs = {"x"},
       .attributes = {{"inverse", 0}},
       .infer = infer_fourier,
       .reference = fourier},
  };
}

}  // namespace tercel::ops
