// Rows of element-wise arithmetic, comparisons, logic and casts, and all that the IR has as they
// are.
#include <cmath>

#include "base/element_type.h"
#include "import/onnx/term.h"

namespace tercel::onnx {
namespace {

/// For an operator that the IR has under the same name.
Outputs same(OnnxNode& node) { return node.add(node.op_type(), node.inputs()); }

/// The IR rounds and takes the error function of floating-point numbers only.
Outputs rounding(OnnxNode& node) {
  return is_floating(node.input(0)->type) ? same(node) : node.input(0);
}

Outputs error_function(OnnxNode& node) {
  const Term x(node, 0);
  return is_floating(x.type()) ? same(node)
                               : x.cast(ElementType::Float64).apply("Erf").cast(x.type());
}

Outputs absolute(OnnxNode& node) { return Term(node, 0).magnitude(); }

Outputs negative(OnnxNode& node) {
  const Term x(node, 0);
  return is_floating(x.type()) ? same(node) : x.like(0) - x;
}

Outputs sign(OnnxNode& node) {
  const Term x(node, 0);
  return is_floating(x.type()) ? same(node) : (x > 0).cast(x.type()) - (x < 0).cast(x.type());
}

Term folded(OnnxNode& node, std::string_view op) {
  Term result(node, 0);
  for (size_t i = 1; i < node.input_count(); ++i) result = result.combine(op, Term(node, i));
  return result;
}

Outputs sum(OnnxNode& node) { return folded(node, "Add"); }
Outputs extreme(OnnxNode& node) { return folded(node, node.op_type()); }
Outputs mean(OnnxNode& node) { return folded(node, "Add") / double(node.input_count()); }
Outputs modulo(OnnxNode& node) {
  return node.add(node.flag("fmod") ? "Remainder" : "Mod", node.inputs());
}

Outputs power(OnnxNode& node) {
  const Term base(node, 0);
  const Term exponent(node, 1);
  ElementType type = base.type();
  if (type != exponent.type() && is_floating(type)) type = base.wide().type();
  if (!is_floating(type) && !is_integer(exponent.type())) type = ElementType::Float64;
  return base.cast(type).combine("Pow", exponent.cast(type)).cast(base.type());
}

Outputs greater(OnnxNode& node) {
  return node.add(node.op_type() == "Greater" ? "Less" : "LessOrEqual",
                  {node.input(1), node.input(0)});
}

Outputs bitwise(OnnxNode& node) {
  return node.add(node.op_type().substr(std::string_view("Bitwise").size()), node.inputs());
}

Outputs bitwise_not(OnnxNode& node) { return Term(node, 0).combine("Xor", Dim(-1)); }

Outputs shift(OnnxNode& node) {
  node.text("direction");
  return node.add(choice(node, "direction", {"LEFT", "RIGHT"}) ? "ShiftRight" : "ShiftLeft",
                  node.inputs());
}

Outputs is_infinite(OnnxNode& node) {
  const Term x(node, 0);
  const bool below = node.flag("detect_negative", true);
  const bool above = node.flag("detect_positive", true);
  if (below && above) return x.magnitude().combine("Equal", HUGE_VAL);
  return x.combine("Equal", above ? HUGE_VAL : below ? -HUGE_VAL : NAN);
}

Outputs cast(OnnxNode& node) {
  // These bear only on 8-bit floating-point types.
  node.ignore("saturate");
  node.ignore("round_mode");
  return node.cast(node.input(0), node.op_type() == "Cast" ? element_type(node.integer("to"))
                                                           : node.input(1)->type);
}

Outputs bit_cast(OnnxNode& node) {
  return Term(node, 0).apply("BitCast",
                             {{"to", std::string(name_of(element_type(node.integer("to"))))}});
}

}  // namespace

std::vector<Row> arithmetic_rows() {
  std::vector<Row> rows{
      {"Abs", absolute},
      {"BitCast", bit_cast},
      {"BitShift", shift},
      {"BitwiseAnd", bitwise},
      {"BitwiseNot", bitwise_not},
      {"BitwiseOr", bitwise},
      {"BitwiseXor", bitwise},
      {"Cast", cast},
      {"CastLike", cast},
      {"Ceil", rounding},
      {"Erf", error_function},
      {"Floor", rounding},
      {"Greater", greater},
      {"GreaterOrEqual", greater},
      {"IsInf", is_infinite},
      {"Max", extreme},
      {"Mean", mean},
      {"Min", extreme},
      {"Mod", modulo},
      {"Neg", negative},
      {"Pow", power},
      {"Round", rounding},
      {"Sign", sign},
      {"Sum", sum},
  };
  for (const char* name :
       {"Acos",  "Acosh", "Add",         "And",     "Asin",  "Asinh",  "Atan",     "Atanh",
        "Cos",   "Cosh",  "Det",         "Div",     "Equal", "Exp",    "Expm1",    "HardSwish",
        "IsNaN", "Less",  "LessOrEqual", "Log",     "Log1p", "MatMul", "Mul",      "Not",
        "Or",    "PRelu", "Reciprocal",  "Sigmoid", "Sin",   "Sinh",   "Softplus", "Sqrt",
        "Sub",   "Tan",   "Tanh",        "Where",   "Xor"}) {
    rows.push_back({name, same});
  }
  return rows;
}

}  // namespace tercel::onnx
