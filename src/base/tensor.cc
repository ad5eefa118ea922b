#include "tercel/tensor.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/memory.h"
#include "base/shape.h"

namespace tercel {

size_t element_count(std::span<const int64_t> shape) {
  // Zeros are left out of the limit's test, so that no stride of an empty tensor overflows either.
  size_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail(ErrorCode::InvalidArgument, "shape {} is negative", to_string(shape));
    empty |= size == 0;
    if (__builtin_mul_overflow(count, std::max<size_t>(size, 1), &count) || count > kMaxElements) {
      fail(ErrorCode::InvalidArgument, "shape {} has more than 2^40 elements", to_string(shape));
    }
  }
  return empty ? 0 : count;
}

std::string to_string(std::span<const int64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

Tensor::Tensor(ElementType type, Shape shape)
    : type_(type), shape_(std::move(shape)), size_(element_count(shape_)) {
  owner_ = allocate_zeroed(size_ * size_of(type));
  data_ = owner_.get();
}

Tensor Tensor::view(ElementType type, Shape shape, const void* data,
                    std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.type_ = type;
  tensor.size_ = element_count(shape);
  tensor.shape_ = std::move(shape);
  tensor.data_ = data;
  tensor.owner_ = std::move(owner);
  if (data == nullptr && tensor.size_ > 0) {
    fail(ErrorCode::InvalidArgument, "a tensor of shape {} has no data", to_string(tensor.shape_));
  }
  return tensor;
}

Tensor Tensor::copy_of(ElementType type, Shape shape, std::span<const std::byte> bytes) {
  if (const size_t expected = element_count(shape) * size_of(type); expected != bytes.size()) {
    fail(ErrorCode::InvalidArgument, "a {} tensor of shape {} takes {} bytes, got {}",
         name_of(type), to_string(shape), expected, bytes.size());
  }
  Tensor tensor(type, std::move(shape));
  std::copy(bytes.begin(), bytes.end(), static_cast<std::byte*>(tensor.data()));
  return tensor;
}

void Tensor::expect_type(ElementType type) const {
  if (type != type_) {
    fail(ErrorCode::InvalidArgument, "expected a {} tensor, got {}", name_of(type), name_of(type_));
  }
  if (!is_aligned()) fail(ErrorCode::InvalidArgument, "the tensor's elements are not aligned");
}

}  // namespace tercel
