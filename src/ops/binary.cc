// Operators that compute each element from the elements at the same position in several inputs,
// which broadcast as in NumPy. Integers wrap around.
#include <cmath>

#include "base/element_type.h"
#include "ops/contents.h"
#include "ops/family.h"

namespace tercel::ops {
namespace {

// What an operator computes for each kind of element.
struct Rule {
  // Null if the operator takes no floating-point numbers.
  double (*real)(double, double) = nullptr;
  uint64_t (*natural)(uint64_t, uint64_t) = nullptr;
  // Null if signed integers give the same bits as unsigned ones.
  int64_t (*integer)(int64_t, int64_t) = nullptr;
  // Throws if a Dim cannot express the result.
  Dim (*symbolic)(const Dim&, const Dim&) = nullptr;
  bool commutative = false;
  bool compares = false;
};

void infer_binary(Inference& node, const Rule& rule) {
  node.require_same_type(0);
  if (!rule.real && node.input(0).type != ElementType::Bool) node.require_integer(0);
  const ElementType type = rule.compares ? ElementType::Bool : node.input(0).type;
  const Dims shape = node.broadcast(node.input(0).shape, node.input(1).shape);
  node.output(type, shape, map_contents(node, type, shape, [&](const Dims& x) -> Dim {
                const auto a = x[0].constant();
                const auto b = x[1].constant();
                if (a && b)
                  return rule.integer ? rule.integer(*a, *b) : int64_t(rule.natural(*a, *b));
                if (!rule.symbolic || (!rule.real && type != ElementType::Bool))
                  fail(ErrorCode::Unsupported, "the result is no symbolic size");
                return rule.symbolic(x[0], x[1]);
              }));
}

template <class T>
void combine(const Call& call, T (*function)(T, T)) {
  const Operand& output = call.outputs[0];
  std::vector<T> values = read_broadcast<T>(call.inputs[0], output.shape);
  const std::vector<T> others = read_broadcast<T>(call.inputs[1], output.shape);
  for (size_t i = 0; i < values.size(); ++i) values[i] = function(values[i], others[i]);
  write(output, values);
}

void compute(const Call& call, const Rule& rule) {
  const ElementType type = call.inputs[0].type;
  if (is_floating(type)) return combine(call, rule.real);
  rule.integer&& type != ElementType::UInt64 ? combine(call, rule.integer)
                                             : combine(call, rule.natural);
}

template <const Rule& kRule>
Operator binary(std::string_view name) {
  return {.name = name,
          .inputs = {"a", "b"},
          .infer = [](Inference& node) { infer_binary(node, kRule); },
          .reference = [](const Call& call) { compute(call, kRule); },
          .commutative = kRule.commutative};
}

template <class T>
T quotient(T a, T b) {
  if (b == 0) fail(ErrorCode::InvalidArgument, "an integer is divided by zero");
  if (std::is_signed_v<T> && b == T(-1)) return 0 - static_cast<uint64_t>(a);
  return a / b;
}

template <class T>
T rest(T a, T b) {
  return a - static_cast<uint64_t>(quotient(a, b)) * b;
}

// Moves a remainder to the side of zero that the divisor is on.
template <class T>
T floored(T remainder, T b) {
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// Rounds toward zero, where floor_divide rounds down.
Dim symbolic_quotient(const Dim& a, const Dim& b) {
  Dim floor = floor_divide(a, b);
  if (floor * b == a || (a.is_nonnegative() && b.is_nonnegative())) return floor;
  const Dim magnitude = b.is_nonnegative() ? b : max(b, 0 - b);
  return (floor_divide(max(a, 0), magnitude) - floor_divide(max(0 - a, 0), magnitude)) *
         floor_divide(b, magnitude);
}

uint64_t natural_power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) result *= exponent % 2 != 0 ? base : 1;
  return result;
}

int64_t integer_power(int64_t base, int64_t exponent) {
  return exponent < 0 && base != 1 && base != -1 ? 0 : int64_t(natural_power(base, exponent));
}

constexpr auto kPlus = [](auto a, auto b) { return a + b; };
constexpr auto kMinus = [](auto a, auto b) { return a - b; };
constexpr auto kTimes = [](auto a, auto b) { return a * b; };
constexpr auto kSame = [](auto a, auto b) -> decltype(a) { return a == b; };
constexpr auto kBelow = [](auto a, auto b) -> decltype(a) { return a < b; };
constexpr auto kAtMost = [](auto a, auto b) -> decltype(a) { return a <= b; };

constexpr Rule kAdd{kPlus, kPlus, nullptr, [](const Dim& a, const Dim& b) { return a + b; }, true};
constexpr Rule kSub{kMinus, kMinus, nullptr, [](const Dim& a, const Dim& b) { return a - b; }};
constexpr Rule kMul{kTimes, kTimes, nullptr, [](const Dim& a, const Dim& b) { return a * b; },
                    true};
constexpr Rule kDiv{[](double a, double b) { return a / b; }, quotient, quotient,
                    symbolic_quotient};
constexpr Rule kMod{
    [](double a, double b) { return std::copysign(floored(std::fmod(a, b), b), b); }, rest,
    [](int64_t a, int64_t b) { return floored(rest(a, b), b); },
    [](const Dim& a, const Dim& b) { return a - b * floor_divide(a, b); }};
constexpr Rule kRemainder{
    ::fmod, rest, rest, [](const Dim& a, const Dim& b) { return a - b * symbolic_quotient(a, b); }};
constexpr Rule kPow{::pow, natural_power, integer_power};
constexpr Rule kMin{smaller, smaller, smaller, min, true};
constexpr Rule kMax{larger, larger, larger, max, true};
constexpr Rule kPRelu{
    [](double x, double slope) { return x < 0 ? x * slope : x; },
    [](uint64_t x, uint64_t) { return x; },
    [](int64_t x, int64_t slope) { return x < 0 ? int64_t(uint64_t(x) * slope) : x; }};
constexpr Rule kEqual{kSame, kSame, nullptr, is_equal, true, true};
constexpr Rule kLess{kBelow, kBelow, kBelow, is_less, false, true};
constexpr Rule kLessOrEqual{kAtMost, kAtMost,
                            kAtMost, [](const Dim& a, const Dim& b) { return 1 - is_less(b, a); },
                            false,   true};
constexpr Rule kAnd{nullptr, [](uint64_t a, uint64_t b) { return a & b; }, nullptr, min, true};
constexpr Rule kOr{nullptr, [](uint64_t a, uint64_t b) { return a | b; }, nullptr, max, true};
constexpr Rule kXor{nullptr, [](uint64_t a, uint64_t b) { return a ^ b; }, nullptr, nullptr, true};
constexpr Rule kShiftLeft{nullptr, [](uint64_t a, uint64_t b) { return b < 64 ? a << b : 0; }};
constexpr Rule kShiftRight{nullptr, [](uint64_t a, uint64_t b) { return b < 64 ? a >> b : 0; },
                           [](int64_t a, int64_t b) { return a >> std::min<uint64_t>(b, 63); }};

void infer_where(Inference& node) {
  node.require_type(0, ElementType::Bool);
  node.require_same_type(1);
  const ElementType type = node.input(1).type;
  const Dims shape =
      node.broadcast(node.input(0).shape, node.broadcast(node.input(1).shape, node.input(2).shape));
  node.output(type, shape, map_contents(node, type, shape, [](const Dims& x) {
                return select(x[0], x[1], x[2]);
              }));
}

void where(const Call& call) {
  const Operand& output = call.outputs[0];
  const Integers conditions = read_broadcast<int64_t>(call.inputs[0], output.shape);
  Integers offsets = broadcast_offsets(call.inputs[2].shape, output.shape);
  copy_elements(call.inputs[2], offsets, output);
  offsets = broadcast_offsets(call.inputs[1].shape, output.shape);
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = conditions[i] != 0 ? offsets[i] : -1;
  copy_elements(call.inputs[1], offsets, output);
}

}  // namespace

std::vector<Operator> binary_family() {
  return {
      binary<kAdd>("Add"),
      binary<kSub>("Sub"),
      binary<kMul>("Mul"),
      // Integers round toward zero, and dividing one by zero is an error.
      binary<kDiv>("Div"),
      // Mod has the sign of b, and Remainder the sign of a.
      binary<kMod>("Mod"),
      binary<kRemainder>("Remainder"),
      binary<kPow>("Pow"),
      // NaN if either input is.
      binary<kMin>("Min"),
      binary<kMax>("Max"),
      // a, times b where a is negative.
      binary<kPRelu>("PRelu"),
      binary<kEqual>("Equal"),
      binary<kLess>("Less"),
      binary<kLessOrEqual>("LessOrEqual"),
      // Of bools, or bit by bit of integers.
      binary<kAnd>("And"),
      binary<kOr>("Or"),
      binary<kXor>("Xor"),
      binary<kShiftLeft>("ShiftLeft"),
      binary<kShiftRight>("ShiftRight"),
      {.name = "Where",
       .inputs = {"condition", "a", "b"},
       .infer = infer_where,
       .reference = where},
  };
}

}  // namespace tercel::ops
