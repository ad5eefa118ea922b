#include "ops/recurrent.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "ops/family.h"

namespace tercel::ops {
namespace {

using enum Recurrence::Input;

// NaN marks a parameter that the function does not take.
constexpr Activation kActivations[] = {
    {"Relu", [](double x, double, double) { return x < 0 ? 0 : x; }, NAN, NAN},
    {"Tanh", [](double x, double, double) { return std::tanh(x); }, NAN, NAN},
    {"Sigmoid", [](double x, double, double) { return 1 / (1 + std::exp(-x)); }, NAN, NAN},
    {"Softsign", [](double x, double, double) { return x / (1 + std::abs(x)); }, NAN, NAN},
    {"Softplus",
     [](double x, double, double) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); },
     NAN, NAN},
    {"Affine", [](double x, double a, double b) { return a * x + b; }, 1, 0},
    {"LeakyRelu", [](double x, double a, double) { return x < 0 ? a * x : x; }, 0.01, NAN},
    {"ThresholdedRelu", [](double x, double a, double) { return x > a ? x : 0; }, 1, NAN},
    {"ScaledTanh", [](double x, double a, double b) { return a * std::tanh(b * x); }, 1, 1},
    {"HardSigmoid", [](double x, double a, double b) { return std::clamp(a * x + b, 0.0, 1.0); },
     0.2, 0.5},
    {"Elu", [](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }, 1, NAN},
};

// Each parameter goes to the next function that takes one.
std::vector<Activation> activations_of(const std::string& names, std::span<const double> alphas,
                                       std::span<const double> betas) {
  const auto take = [](double& parameter, std::span<const double>& given) {
    if (std::isnan(parameter) || given.empty()) return;
    parameter = given.front();
    given = given.subspan(1);
  };
  std::vector<Activation> result;
  std::istringstream words(names);
  for (std::string name; words >> name;) {
    const auto* found = std::ranges::find_if(kActivations, [&](const Activation& known) {
      return std::ranges::equal(known.name, name, [](unsigned char a, unsigned char b) {
        return std::tolower(a) == std::tolower(b);
      });
    });
    if (found == std::end(kActivations))
      fail(ErrorCode::InvalidArgument, "there is no activation {:?}", name);
    result.push_back(*found);
    take(result.back().alpha, alphas);
    take(result.back().beta, betas);
  }
  return result;
}

void infer_recurrent(Inference& node) {
  const Recurrence options(node.op().name, node.attributes());
  node.require_floating(X);
  node.require_same_type(X, Bias);
  node.require_integer(Lengths);
  node.require_rank(X, 3, 3);
  node.require_rank(Recurrent, 3, 3);
  const Value& x = node.input(X);
  const Dim directions = static_cast<int64_t>(options.directions);
  const Dim& size = node.input(Recurrent).shape[2];
  const Dim sums = size * static_cast<int64_t>(options.gates);
  const Dims state{directions, x.shape[1], size};
  node.require_shape(Weight, {directions, sums, x.shape[2]});
  node.require_shape(Recurrent, {directions, sums, size});
  node.require_shape(Bias, {directions, sums * 2});
  node.require_shape(Lengths, {x.shape[1]});
  node.require_shape(Hidden, state);
  node.require_shape(Cell, state);
  node.require_shape(Peepholes, {directions, size * 3});
  for (const size_t input : {Hidden, Cell, Peepholes}) node.require_type(input, x.type);
  node.output(x.type, {x.shape[0], directions, x.shape[1], size});
  node.output(x.type, state);
  if (options.gates == 4) node.output(x.type, state);
}

// One direction's arithmetic.
class Stepper {
 public:
  Stepper(const Call& call, const Recurrence& options, size_t direction)
      : options_(options), direction_(direction), size_(call.inputs[Recurrent].dim(-1)) {
    const auto part = [&](size_t input, size_t count) {
      std::vector<double> all = input < call.inputs.size() ? read(call.inputs[input]) : Numbers();
      all.resize(options.directions * count);
      return Numbers(all.begin() + direction * count, all.begin() + (direction + 1) * count);
    };
    const size_t sums = options.gates * size_;
    weight_ = part(Weight, sums * call.inputs[X].dim(-1));
    recurrence_ = part(Recurrent, sums * size_);
    bias_ = part(Bias, 2 * sums);
    peepholes_ = part(Peepholes, 3 * size_);
  }

  void step(std::span<const double> x, std::span<double> hidden, std::span<double> cell) const {
    const Numbers fed = product(weight_, x, 0);
    Numbers kept = product(recurrence_, hidden, fed.size());
    const auto gate = [&](size_t function, size_t index, size_t i, double extra = 0) {
      const double sum = fed[index * size_ + i] + kept[index * size_ + i] + extra;
      return options_.activation(direction_,
                                 function)(std::clamp(sum, -options_.clip, options_.clip));
    };
    if (options_.gates == 3) {
      Numbers reset(size_);
      for (size_t i = 0; i < size_; ++i)
        reset[i] = gate(0, 1, i) * (options_.linear_before_reset ? kept[2 * size_ + i] : hidden[i]);
      if (!options_.linear_before_reset) reset = product(recurrence_, reset, fed.size());
      std::copy(reset.end() - size_, reset.end(), kept.end() - size_);
    }
    for (size_t i = 0; i < size_; ++i) {
      const double first = gate(0, 0, i, peepholes_[i] * cell[i]);
      if (options_.gates == 1) {
        hidden[i] = first;
      } else if (options_.gates == 3) {
        hidden[i] = (1 - first) * gate(1, 2, i) + first * hidden[i];
      } else {
        const double forget =
            options_.input_forget ? 1 - first : gate(0, 2, i, peepholes_[2 * size_ + i] * cell[i]);
        cell[i] = forget * cell[i] + first * gate(1, 3, i);
        hidden[i] = gate(0, 1, i, peepholes_[size_ + i] * cell[i]) *
                    options_.activation(direction_, 2)(cell[i]);
      }
    }
  }

 private:
  Numbers product(const Numbers& matrix, std::span<const double> x, size_t first_bias) const {
    Numbers sums(bias_.begin() + first_bias, bias_.begin() + first_bias + bias_.size() / 2);
    for (size_t i = 0; i < sums.size(); ++i) {
      for (size_t k = 0; k < x.size(); ++k) sums[i] += matrix[i * x.size() + k] * x[k];
    }
    return sums;
  }

  const Recurrence& options_;
  size_t direction_;
  size_t size_;
  Numbers weight_;
  Numbers recurrence_;
  Numbers bias_;
  Numbers peepholes_;
};

void recur(std::string_view op, const Call& call) {
  const Recurrence options(op, call.attributes);
  const Numbers x = read(call.inputs[X]);
  const size_t batch = call.inputs[X].dim(1);
  const size_t width = call.inputs[X].dim(2);
  const size_t size = call.inputs[Recurrent].dim(2);
  Numbers all(call.outputs[0].size);
  Numbers hidden = read(call.inputs[Hidden]);
  Numbers cell = options.gates == 4 ? read(call.inputs[Cell]) : Numbers();
  hidden.resize(call.outputs[1].size);
  cell.resize(hidden.size());
  for (size_t direction = 0; direction < options.directions; ++direction) {
    const Stepper stepper(call, options, direction);
    for (size_t sequence = 0; sequence < batch; ++sequence) {
      const size_t length = sequence_length(call, sequence);
      const size_t at = (direction * batch + sequence) * size;
      const std::span state(&hidden[at], size);
      for (size_t step = 0; step < length; ++step) {
        const size_t time = options.is_reversed(direction) ? length - 1 - step : step;
        stepper.step({x.data() + (time * batch + sequence) * width, width}, state,
                     {&cell[at], size});
        std::ranges::copy(state, &all[time * hidden.size() + at]);
      }
      if (length > 0) continue;
      std::ranges::fill(state, 0);
      std::fill_n(&cell[at], size, 0);
    }
  }
  write(call.outputs[0], all);
  write(call.outputs[1], hidden);
  if (options.gates == 4) write(call.outputs[2], cell);
}

Operator recurrent(std::string_view name, void (*reference)(const Call&)) {
  Operator op{.name = name,
              .inputs = {"x", "weight", "recurrence", "bias?", "lengths?", "hidden?"},
              .attributes = {{"direction", "forward"},
                             {"activations", ""},
                             {"alphas", Numbers()},
                             {"betas", Numbers()},
                             {"clip", double{INFINITY}}},
              .infer = infer_recurrent,
              .reference = reference};
  if (name == "GRU") op.attributes.set("linear_before_reset", 0);
  if (name == "LSTM") {
    op.inputs.insert(op.inputs.end(), {"cell?", "peepholes?"});
    op.attributes.set("input_forget", 0);
  }
  return op;
}

}  // namespace

Recurrence::Recurrence(std::string_view op, const Attributes& attributes)
    : gates(op == "LSTM"  ? 4
            : op == "GRU" ? 3
                          : 1),
      clip(attributes.number("clip")),
      input_forget(op == "LSTM" && attributes.flag("input_forget")),
      linear_before_reset(op == "GRU" && attributes.flag("linear_before_reset")) {
  const std::string& direction = attributes.text("direction");
  directions = direction == "bidirectional" ? 2 : 1;
  reversed = direction == "reverse";
  if (directions == 1 && !reversed && direction != "forward") {
    fail(ErrorCode::InvalidArgument,
         "the direction must be forward, reverse or bidirectional, got {:?}", direction);
  }
  if (!(clip > 0)) fail(ErrorCode::InvalidArgument, "clip must be positive, got {}", clip);

  std::string names = attributes.text("activations");
  if (names.empty()) {
    names = gates == 4 ? "Sigmoid Tanh Tanh " : gates == 3 ? "Sigmoid Tanh " : "Tanh ";
    if (directions == 2) names += names;
  }
  activations = activations_of(names, attributes.numbers("alphas"), attributes.numbers("betas"));
  // ONNX's default for RNN lists two, whatever the direction.
  if (gates == 1 && activations.size() == 2 && directions == 1) activations.pop_back();
  const size_t expected = directions * std::max<size_t>(1, gates - 1);
  if (activations.size() != expected)
    fail(ErrorCode::InvalidArgument, "expected {} activations, got {:?}", expected, names);
}

size_t sequence_length(const Call& call, size_t sequence) {
  const Operand& lengths = call.inputs[Lengths];
  const size_t most = call.inputs[X].dim(0);
  if (!lengths.present) return most;
  int64_t length = 0;
  convert(lengths.type, lengths.as<std::byte>() + sequence * size_of(lengths.type),
          ElementType::Int64, &length, 1);
  if (static_cast<size_t>(length) > most) {
    fail(ErrorCode::InvalidArgument, "a sequence's length must be from 0 to {}, got {}", most,
         length);
  }
  return length;
}

std::vector<Operator> recurrent_family() {
  return {recurrent("LSTM", [](const Call& call) { recur("LSTM", call); }),
          recurrent("GRU", [](const Call& call) { recur("GRU", call); }),
          recurrent("RNN", [](const Call& call) { recur("RNN", call); })};
}

}  // namespace tercel::ops
