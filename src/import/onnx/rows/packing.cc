// Rows that pack small codes into words and back, by way of their single bits.
#include <bit>

#include "base/element_type.h"
#include "import/onnx/term.h"

namespace tercel::onnx {
namespace {

constexpr ElementType kWide = ElementType::Int64;

/// The worth of each of `count` digits, least first.
Integers place_values(int64_t radix, int64_t count) {
  Integers values{1};
  while (std::ssize(values) < count) values.push_back(values.back() * radix);
  return values;
}

/// `group` codes are the digits of one number, which takes `width` bits.
struct Code {
  explicit Code(OnnxNode& node) {
    const bool binary = node.has_attribute("bits");
    radix =
        binary ? int64_t{1} << std::min<int64_t>(positive(node, "bits"), 9) : node.integer("radix");
    group = binary ? 1 : positive(node, "group_size");
    if (radix < 2 || radix > 256)
      fail(ErrorCode::InvalidFile, "a code must have from 2 to 256 values");
    Dim numbers = 1;
    for (int64_t i = 0; i < group; ++i) numbers = numbers * radix;
    width = std::bit_width<uint64_t>(*numbers.constant() - 1);
  }

  int64_t radix;
  int64_t group;
  int64_t width;
};

/// Replaces each number along the last axis by `count` digits.
Term to_digits(OnnxNode& node, const Term& x, int64_t radix, int64_t count) {
  const Term places(node, node.constant(Tensor({count}, place_values(radix, count))));
  const Term digits = (x.unsqueeze(x.rank()) / places).combine("Mod", Dim(radix));
  return digits.reshape(joined(x.dims(0, x.rank() - 1), {x.dim(-1) * count}));
}

/// The inverse, with zeros for the last number's missing digits.
Term from_digits(OnnxNode& node, const Term& x, int64_t radix, int64_t count) {
  const Term places(node, node.constant(Tensor({count}, place_values(radix, count))));
  const Dim numbers = ceil_divide(x.dim(-1), count);
  return x.pad(-1, 0, numbers * count - x.dim(-1))
      .reshape(joined(x.dims(0, x.rank() - 1), {numbers, count}))
      .combine("MatMul", places);
}

int64_t bits_of_word(ElementType type) {
  if (type != ElementType::UInt8 && type != ElementType::UInt32)
    fail(ErrorCode::InvalidFile, "a word must be uint8 or uint32, got {}", name_of(type));
  return 8 * size_of(type);
}

Outputs pack(OnnxNode& node) {
  const Code code(node);
  const int64_t axis = node.integer("axis", -1);
  const ElementType word = element_type(node.integer("output_type", 2));
  const Term numbers =
      from_digits(node, Term(node, 0).move_axis(axis, -1).cast(kWide), code.radix, code.group);
  return from_digits(node, to_digits(node, numbers, 2, code.width), 2, bits_of_word(word))
      .cast(word)
      .move_axis(-1, axis);
}

Outputs unpack(OnnxNode& node) {
  const Code code(node);
  const int64_t axis = node.integer("axis", -1);
  const Term words = Term(node, 0).move_axis(axis, -1);
  const int64_t word = bits_of_word(words.type());
  const Dim count = node.dim_of(1);
  const Dim used = ceil_divide(count, code.group) * code.width;
  const Term checked =
      words.requiring(words.dim(-1), ceil_divide(used, word), "the number of words");
  const Term bits = to_digits(node, checked.cast(kWide), 2, word).slice(-1, 0, used);
  const Term codes =
      to_digits(node, from_digits(node, bits, 2, code.width), code.radix, code.group);
  return codes.slice(-1, 0, count).cast(ElementType::UInt8).move_axis(-1, axis);
}

}  // namespace

std::vector<Row> packing_rows() {
  return {
      {"Pack", pack},
      {"Unpack", unpack},
  };
}

}  // namespace tercel::onnx
