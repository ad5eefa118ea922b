#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tercel {

enum class ElementType : uint8_t {
  Float32,
  Float64,
  Float16,
  BFloat16,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Bool,
};

/// NumPy's name for the type, such as "float32".
std::string_view name_of(ElementType type);
/// Bytes per element.
size_t size_of(ElementType type);

template <class T>
constexpr ElementType element_type_of() {
  using enum ElementType;
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  if (std::is_same_v<std::remove_const_t<T>, bool>) return Bool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Float32 : Float64;
  const int width = sizeof(T) == 8 ? 3 : static_cast<int>(sizeof(T) / 2);
  return static_cast<ElementType>(static_cast<int>(std::is_signed_v<T> ? Int8 : UInt8) + width);
}

using Shape = std::vector<int64_t>;

/// A dense row-major array. Copies share their elements; `clone` makes new ones.
class Tensor {
 public:
  /// A float32 tensor of shape [0].
  Tensor() = default;
  /// Zeros.
  Tensor(ElementType type, Shape shape);
  /// A copy of `values`, which must fill `shape`.
  template <class T>
  Tensor(Shape shape, const std::vector<T>& values)
      : Tensor(copy_of(element_type_of<T>(), std::move(shape), std::as_bytes(std::span(values)))) {}
  template <class T>
  Tensor(std::initializer_list<int64_t> shape, const std::vector<T>& values)
      : Tensor(Shape(shape), values) {}

  /// Refers to `data`, which must outlive the tensor and its copies unless `owner` keeps it alive.
  static Tensor view(ElementType type, Shape shape, const void* data,
                     std::shared_ptr<const void> owner = {});
  /// A copy of `bytes`, which must fill `shape` and need no alignment.
  static Tensor copy_of(ElementType type, Shape shape, std::span<const std::byte> bytes);

  ElementType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  /// The number of elements.
  size_t size() const { return size_; }
  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(data_), size_ * size_of(type_)};
  }
  const void* data() const { return data_; }
  /// Do not write to a view of read-only memory.
  void* data() { return const_cast<void*>(data_); }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// The elements. Throws unless they are of type T, and aligned.
  template <class T>
  std::span<const T> values() const {
    expect_type(element_type_of<T>());
    return {static_cast<const T*>(data()), size_};
  }
  template <class T>
  std::span<T> values() {
    expect_type(element_type_of<T>());
    return {static_cast<T*>(data()), size_};
  }

  Tensor clone() const { return copy_of(type_, shape_, bytes()); }
  /// A view into a file often starts at an address that is no multiple of the element size.
  bool is_aligned() const { return reinterpret_cast<uintptr_t>(data_) % size_of(type_) == 0; }
  Tensor aligned() const { return is_aligned() ? *this : clone(); }

 private:
  void expect_type(ElementType type) const;

  ElementType type_ = ElementType::Float32;
  Shape shape_{0};
  size_t size_ = 0;
  const void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace tercel
