// Rows of signal processing. A signal's last axis holds a real part, and maybe an imaginary one.
#include <numbers>

#include "import/onnx/term.h"

namespace tercel::onnx {
namespace {

constexpr ElementType kExact = ElementType::Float64;

Term complex(const Term& x) { return x.pad(-1, 0, 2 - x.dim(-1)); }
Term fitted(const Term& x, const Dim& length) { return x.pad(-2, 0, length - x.dim(-2)); }
Dim half_spectrum(const Dim& length) { return floor_divide(length, 2) + 1; }

/// Along the axis before the last.
Term spectrum(const Term& x, bool onesided) {
  const Term y = complex(x).apply("Fourier");
  return onesided ? y.slice(-2, 0, half_spectrum(y.dim(-2))) : y;
}

/// The real signal of `length` whose spectrum begins with `x`. The other half mirrors the first,
/// and so counts each frequency but zero and the highest twice.
Term real_signal(OnnxNode& node, const Term& x, const Dim& length) {
  const Term frequencies = Term::iota(node, {half_spectrum(length), 1});
  const Term twice = (frequencies > 0).combine("And", frequencies * 2 < length);
  const Term half = fitted(complex(x), half_spectrum(length));
  return fitted((half * 2).where(twice, half), length)
      .apply("Fourier", {{"inverse", 1}})
      .slice(-1, 0, 1);
}

Outputs dft(OnnxNode& node) {
  const Term input = Term(node, 0).with_rank(2);
  const int64_t written = node.opset() < 20 ? node.integer("axis", 1)
                          : node.has(2)     ? node.axis_of(2)
                                            : -2;
  const int64_t axis = resolve_axes({written, -1}, input.rank())[0];
  const Term x = input.wide().move_axis(axis, -2);
  const bool inverse = node.flag("inverse");
  const bool onesided = node.flag("onesided");
  const Dim length = node.has(1)           ? node.dim_of(1)
                     : inverse && onesided ? (x.dim(-2) - 1) * 2
                                           : x.dim(-2);
  const Term y = !inverse   ? spectrum(fitted(x, length), onesided)
                 : onesided ? real_signal(node, x, length)
                            : complex(fitted(x, length)).apply("Fourier", {{"inverse", 1}});
  return y.move_axis(-2, axis).cast(input.type());
}

Outputs stft(OnnxNode& node) {
  // PyTorch leaves out the last axis of a real signal.
  const Term x = Term(node, 0).with_rank(2, 3).leading(3).wide();
  const Dim step = node.dim_of(1);
  const Dim length = node.has(3) ? node.dim_of(3) : node.has(2) ? Term(node, 2).dim(0) : x.dim(1);
  const Term starts = Term::iota(node, {floor_divide(x.dim(1) - length, step) + 1, 1}) * step;
  Term frames = x.gather(starts + Term::iota(node, {length}), 1);
  if (node.has(2)) frames = frames * Term(node, 2).wide().reshape({length, 1});
  return spectrum(frames, node.flag("onesided", true)).cast(node.input(0)->type);
}

/// a - b * cos(t) + c * cos(2 * t), for t over one turn.
Outputs cosine_window(OnnxNode& node, double a, double b, double c) {
  const Dim size = node.dim_of(0);
  const Term angles = Term::iota(node, {size}).cast(kExact) * (2 * std::numbers::pi) /
                      (node.flag("periodic", true) ? size : size - 1);
  const Term first = angles.apply("Cos") * -b + a;
  return (first + (angles * 2).apply("Cos") * c)
      .cast(element_type(node.integer("output_datatype", 1)));
}

Outputs hann_window(OnnxNode& node) { return cosine_window(node, 0.5, 0.5, 0); }
Outputs blackman_window(OnnxNode& node) { return cosine_window(node, 0.42, 0.5, 0.08); }
Outputs hamming_window(OnnxNode& node) {
  if (node.opset() < 29) return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(node, node.number("alpha", 0.54), node.number("beta", 0.46), 0);
}

Outputs mel_weight_matrix(OnnxNode& node) {
  const Dim bands = node.dim_of(0);
  const Dim length = node.dim_of(1);
  const auto scalar = [&](int index) { return Term(node, index).cast(kExact).reshape({}); };
  // The mel scale, but for a factor that cancels.
  const Term lowest = (scalar(3) / 700).apply("Log1p");
  const Term step = ((scalar(4) / 700).apply("Log1p") - lowest) / (bands + 2);
  const Term hertz =
      (Term::iota(node, {bands + 2}).cast(kExact) * step + lowest).apply("Expm1") * 700;
  const Term edges = (hertz * (length + 1) / scalar(2)).apply("Floor");
  const Term lower = edges.slice(0, 0, bands);
  const Term centre = edges.slice(0, 1, bands);
  const Term upper = edges.slice(0, 2, bands);
  const Term bins = Term::iota(node, {half_spectrum(length), 1}).cast(kExact);
  const Term width = (centre - lower).where(bins < centre, upper - centre).combine("Max", 1);
  const Term weights = (bins.like(1) - (bins - centre).magnitude() / width).apply("Relu");
  return weights.cast(element_type(node.integer("output_datatype", 1)));
}

}  // namespace

std::vector<Row> signal_rows() {
  return {
      {"BlackmanWindow", blackman_window},    {"DFT", dft},
      {"HammingWindow", hamming_window},      {"HannWindow", hann_window},
      {"MelWeightMatrix", mel_weight_matrix}, {"STFT", stft},
  };
}

}  // namespace tercel::onnx
