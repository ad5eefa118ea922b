#include "import/onnx/tensors.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "base/convert.h"
#include "base/element_type.h"
#include "base/shape.h"
#include "hub/names.h"
#include "import/onnx/node.h"
#include "import/onnx/wire.h"

namespace tercel::onnx {
namespace {

namespace fs = std::filesystem;
using Bytes = std::string_view;

/// A sparse tensor is made dense, which a few bytes of a file could otherwise make endless.
constexpr size_t kMaxSparseElements = size_t{1} << 28;

// In the order of TensorProto.DataType.
constexpr std::array kTypeNames{
    "undefined",      "float32",    "uint8",          "int8",       "uint16",    "int16",
    "int32",          "int64",      "string",         "bool",       "float16",   "float64",
    "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
    "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
    "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};

Tensor view_of(ElementType type, const Shape& shape, Bytes bytes, const MappedFile& file) {
  if (const size_t expected = element_count(shape) * size_of(type); bytes.size() != expected) {
    fail(ErrorCode::InvalidFile, "{}{} takes {} bytes, got {}", name_of(type), to_string(shape),
         expected, bytes.size());
  }
  if (bytes.empty()) return {type, shape};
  // Only 0 and 1 are valid as a bool.
  const ElementType stored = type == ElementType::Bool ? ElementType::UInt8 : type;
  const Tensor view = Tensor::view(stored, shape, bytes.data(), file.owner());
  return stored == type ? view : convert(view, type);
}

template <class T>
Tensor listed(Bytes message, uint32_t number, const Shape& shape) {
  std::vector<T> values;
  for_each_field(message, [&](Field& field) { field.append<T>(number, values); });
  if (values.size() != element_count(shape)) {
    fail(ErrorCode::InvalidFile, "the shape {} takes {} elements, got {}", to_string(shape),
         element_count(shape), values.size());
  }
  return {shape, values};
}

Tensor read_listed(Bytes message, ElementType type, const Shape& shape) {
  using enum ElementType;
  if (type == Float32) return listed<float>(message, 4, shape);
  if (type == Float64) return listed<double>(message, 10, shape);
  const uint32_t number = type == Int64 ? 7 : type == UInt32 || type == UInt64 ? 11 : 5;
  const Tensor integers = listed<int64_t>(message, number, shape);
  if (!is_floating(type)) return convert(integers, type);
  const Tensor bits = convert(integers, UInt16);
  return Tensor::view(type, shape, bits.data(), bits.owner());
}

size_t parse_count(Bytes key, Bytes text) {
  size_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end())
    fail(ErrorCode::InvalidFile, "the external data's {} must be a count, got {:?}", key, text);
  return count;
}

fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) fail(ErrorCode::Io, "{}: {}", path.string(), error.message());
  return real;
}

// In the Hugging Face cache a model and its data are both links into one folder of blobs.
bool belongs_to(const fs::path& model, const fs::path& data) {
  const fs::path real = resolved(data);
  const fs::path folder = resolved(model.has_parent_path() ? model.parent_path() : ".");
  return std::ranges::mismatch(folder, real).in1 == folder.end() ||
         real.parent_path() == resolved(model).parent_path();
}

}  // namespace

ElementType element_type(int64_t number) {
  if (number <= 0 || number >= std::ssize(kTypeNames))
    fail(ErrorCode::Unsupported, "there is no element type number {}", number);
  const auto type = find_element_type(kTypeNames.at(number));
  if (!type)
    fail(ErrorCode::Unsupported, "the element type {} is not supported", kTypeNames.at(number));
  return *type;
}

struct TensorReader::Fields {
  ElementType type = ElementType::Float32;
  Shape shape;
  /// The entries of external_data.
  std::vector<Bytes> entries;
};

TensorReader::TensorReader(const fs::path& path, FindFile find_file)
    : path_(path), file_(path), find_file_(std::move(find_file)) {}

Tensor TensorReader::read(const TensorMessage& message) const {
  try {
    return message.sparse ? read_sparse(message.bytes) : read_dense(message.bytes);
  } catch (const Error& error) {
    if (message.name.empty()) throw;
    rethrow_in(fmt::format("tensor '{}'", message.name), error);
  }
}

Tensor TensorReader::read_dense(Bytes message) const {
  Fields fields;
  Bytes raw;
  int64_t type = 0;
  int64_t location = 0;
  for_each_field(message, [&](Field& field) {
    field.append<int64_t>(1, fields.shape);
    field.read(2, type);
    if (Bytes segment; field.read(3, segment))
      fail(ErrorCode::Unsupported, "a tensor in segments is not supported");
    field.read(9, raw);
    field.append<Bytes>(13, fields.entries);
    field.read(14, location);
  });
  fields.type = element_type(type);
  if (fields.shape.size() > kMaxRank) {
    fail(ErrorCode::Unsupported, "a tensor may have {} dimensions, not {}", kMaxRank,
         fields.shape.size());
  }
  if (location == 1) return read_external(fields);
  return raw.empty() ? read_listed(message, fields.type, fields.shape)
                     : view_of(fields.type, fields.shape, raw, file_);
}

Tensor TensorReader::read_external(const Fields& fields) const {
  Bytes location;
  size_t offset = 0;
  size_t length = element_count(fields.shape) * size_of(fields.type);
  for (const Bytes entry : fields.entries) {
    Bytes key;
    Bytes value;
    for_each_field(entry, [&](Field& field) { field.read(1, key) || field.read(2, value); });
    if (key == "location") location = value;
    if (key == "offset") offset = parse_count(key, value);
    if (key == "length") length = parse_count(key, value);
  }
  const MappedFile& data = open(location);
  const size_t size = data.text().size();
  if (offset > size || length > size - offset) {
    fail(ErrorCode::InvalidFile, "expected {} bytes at offset {} of {:?}, which has only {}",
         length, offset, location, size);
  }
  return view_of(fields.type, fields.shape, data.text().substr(offset, length), data);
}

const MappedFile& TensorReader::open(Bytes location) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = external_.find(location); found != external_.end()) return found->second;
  const std::string name = fs::path(location).lexically_normal();
  if (hub::is_inner_path(name)) {
    const fs::path path = find_file_(name);
    if (belongs_to(path_, path)) return external_.emplace(location, path).first->second;
  }
  fail(ErrorCode::InvalidFile, "external data must be inside the model's folder, and {:?} is not",
       location);
}

Tensor TensorReader::read_sparse(Bytes message) const {
  Bytes values_message;
  Bytes indices_message;
  Shape shape;
  for_each_field(message, [&](Field& field) {
    field.read(1, values_message);
    field.read(2, indices_message);
    field.append<int64_t>(3, shape);
  });
  if (shape.size() > kMaxRank || element_count(shape) > kMaxSparseElements) {
    fail(ErrorCode::Unsupported, "a sparse tensor may have 2^28 elements and {} dimensions, got {}",
         kMaxRank, to_string(shape));
  }
  const Tensor values = read_dense(values_message);
  const Tensor indices = convert(read_dense(indices_message), ElementType::Int64);
  // Each value has one index into all the elements, or one for each axis.
  const Shape bounds =
      indices.shape().size() == 1 ? Shape{static_cast<int64_t>(element_count(shape))} : shape;
  if (indices.size() != values.size() * bounds.size()) {
    fail(ErrorCode::InvalidFile, "{} values have indices of shape {}", values.size(),
         to_string(indices.shape()));
  }
  Tensor dense(values.type(), shape);
  const size_t width = size_of(values.type());
  const int64_t* index = indices.values<int64_t>().data();
  for (size_t i = 0; i < values.size(); ++i) {
    size_t offset = 0;
    for (const int64_t bound : bounds) {
      if (*index < 0 || *index >= bound)
        fail(ErrorCode::InvalidFile, "index {} is out of range for {} entries", *index, bound);
      offset = offset * bound + *index++;
    }
    std::memcpy(static_cast<std::byte*>(dense.data()) + offset * width, &values.bytes()[i * width],
                width);
  }
  return dense;
}

Tensor read_tensor_file(const fs::path& path) {
  const TensorReader reader(path,
                            [&](const std::string& name) { return path.parent_path() / name; });
  try {
    return reader.read({.bytes = reader.file()}).clone();
  } catch (const Error& error) {
    rethrow_in(path.string(), error);
  }
}

}  // namespace tercel::onnx
