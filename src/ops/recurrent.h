// LSTM, GRU and RNN, as ONNX defines them with time on the first axis. With D directions, G gates
// and a state of H elements:
//
//     x [time, batch, input]    weight [D, G * H, input]    recurrence [D, G * H, H]
//     bias? [D, 2 * G * H]      lengths? [batch]            hidden? [D, batch, H]
//     and for LSTM              cell? [D, batch, H]         peepholes? [D, 3 * H]
//
// The outputs are every hidden state [time, D, batch, H], the last one and, for LSTM, the last
// cell. Past a sequence's length they are zero, as are the last states of an empty sequence.
//
// The attributes are ONNX's `direction`, `clip`, `input_forget` and `linear_before_reset`;
// `activations`, its list joined by spaces; and `alphas` and `betas`, its lists of parameters.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/attributes.h"
#include "ir/call.h"

namespace tercel::ops {

struct Activation {
  std::string_view name;
  double (*function)(double x, double alpha, double beta);
  double alpha;
  double beta;

  double operator()(double x) const { return function(x, alpha, beta); }
};

/// What a recurrent operator's attributes say.
struct Recurrence {
  enum Input : uint8_t { X, Weight, Recurrent, Bias, Lengths, Hidden, Cell, Peepholes };

  /// Throws if they are not valid.
  Recurrence(std::string_view op, const Attributes& attributes);

  bool is_reversed(size_t direction) const { return reversed || direction == 1; }
  const Activation& activation(size_t direction, size_t index) const {
    return activations[direction * activations.size() / directions + index];
  }

  /// 4 for LSTM (input, output, forget, cell), 3 for GRU (update, reset, hidden), 1 for RNN.
  size_t gates;
  size_t directions;
  bool reversed;
  /// The bound on each gate's sum.
  double clip;
  bool input_forget;
  bool linear_before_reset;
  std::vector<Activation> activations;
};

/// The length of a sequence of the batch. Throws if it is out of range.
size_t sequence_length(const Call& call, size_t sequence);

}  // namespace tercel::ops
