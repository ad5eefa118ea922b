#include "tools/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>
#include <utility>

#include "base/convert.h"
#include "base/element_type.h"
#include "base/error.h"
#include "base/shape.h"

namespace tercel::tools {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;
constexpr size_t kMaxAxes = 64;

// NumPy's code for a type, without the byte order: "f4".
std::string code_of(ElementType type) {
  return fmt::format("{}{}", name_of(type)[0], size_of(type));
}

ElementType type_of(std::string_view descr) {
  for (int index = 0; index <= static_cast<int>(ElementType::Bool); ++index) {
    const auto type = static_cast<ElementType>(index);
    if (type != ElementType::BFloat16 && descr.find_first_of("<>|=") == 0 &&
        descr.substr(1) == code_of(type)) {
      return type;
    }
  }
  fail(ErrorCode::Unsupported,
       "expected an array of floats, integers or bools, got the type {:.32}",
       fmt::format("{:?}", descr));
}

// A Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class Header {
 public:
  explicit Header(std::string_view text) : rest_(text) {
    expect("{");
    while (!take("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        if (take("[")) fail(ErrorCode::Unsupported, "expected an array of numbers, got records");
        descr = quoted();
      } else if (key == "fortran_order") {
        fortran_order = take("True");
        if (!fortran_order) expect("False");
      } else if (key == "shape") {
        shape = tuple();
      } else {
        reject("descr, fortran_order or shape");
      }
      take(",");
    }
    if (!shape) reject("a shape");
  }

  std::string_view descr;
  bool fortran_order = false;
  std::optional<Shape> shape;

 private:
  [[noreturn]] void reject(std::string_view expected) const {
    fail(ErrorCode::InvalidFile, "the header is damaged: expected {} at {:?}", expected,
         rest_.substr(0, 16));
  }

  bool take(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!take(token)) reject(token);
  }

  std::string_view quoted() {
    if (!take("'") && !take("\"")) reject("a string");
    const size_t end = rest_.find_first_of("'\"");
    if (end == std::string_view::npos) reject("the end of a string");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  Shape tuple() {
    Shape sizes;
    for (expect("("); !take(")"); take(",")) {
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), sizes.emplace_back());
      if (error != std::errc()) reject("a size");
      if (sizes.size() > kMaxAxes) reject(fmt::format("at most {} axes", kMaxAxes));
      rest_.remove_prefix(end - rest_.begin());
    }
    return sizes;
  }

  std::string_view rest_;
};

// `stored` has the right shape, and its first axis varies fastest.
Tensor from_fortran_order(const Tensor& stored) {
  const Shape& shape = stored.shape();
  const size_t width = size_of(stored.type());
  Tensor result(stored.type(), shape);
  for (size_t from = 0; from < stored.size(); ++from) {
    size_t to = 0;
    size_t rest = from;
    for (const int64_t size : shape) {
      to = to * size + rest % size;
      rest /= size;
    }
    std::memcpy(static_cast<std::byte*>(result.data()) + to * width,
                stored.bytes().data() + from * width, width);
  }
  return result;
}

}  // namespace

Tensor parse_npy(std::string_view content) {
  const auto take = [&](size_t count) {
    if (count > content.size()) fail(ErrorCode::InvalidFile, "the file ends inside its header");
    return std::exchange(content, content.substr(count)).substr(0, count);
  };
  if (!content.starts_with(kMagic)) fail(ErrorCode::InvalidFile, "not a NumPy .npy file");
  const int version = static_cast<uint8_t>(take(kMagic.size() + 2)[kMagic.size()]);
  if (version < 1 || version > 3)
    fail(ErrorCode::Unsupported, "expected version 1, 2 or 3 of .npy, got {}", version);
  uint32_t length = 0;
  const std::string_view length_bytes = take(version == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());

  const Header header(take(length));
  const ElementType type = type_of(header.descr);
  Tensor tensor = Tensor::copy_of(type, *header.shape, std::as_bytes(std::span(content)));
  auto* bytes = static_cast<std::byte*>(tensor.data());
  if (type == ElementType::Bool) convert(ElementType::UInt8, bytes, type, bytes, tensor.size());
  if (header.descr[0] == '>') {
    for (size_t i = 0; i < content.size(); i += size_of(type))
      std::reverse(bytes + i, bytes + i + size_of(type));
  }
  return header.fortran_order ? from_fortran_order(tensor) : tensor;
}

std::string to_npy(const Tensor& tensor) {
  if (tensor.type() == ElementType::BFloat16) return to_npy(convert(tensor, ElementType::Float32));
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += fmt::format("{}, ", size);
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  size_of(tensor.type()) == 1 ? '|' : '<', code_of(tensor.type()), sizes);
  constexpr size_t kBefore = kMagic.size() + 4;
  header.resize(round_up(kBefore + header.size() + 1, kHeaderAlignment) - kBefore, ' ');
  header.back() = '\n';

  std::string content(kMagic);
  content += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  content += header;
  return content.append(static_cast<const char*>(tensor.data()), tensor.bytes().size());
}

}  // namespace tercel::tools
