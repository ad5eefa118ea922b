// The file is a 64-bit little-endian length, a JSON header of that length, and the tensors' bytes.
#include "import/hf/safetensors.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/json.h"
#include "base/mapped_file.h"
#include "base/shape.h"

namespace tercel::hf {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.

ElementType type_of(const Json& dtype) {
  using enum ElementType;
  static const std::map<std::string, ElementType> kTypes{
      {"F32", Float32}, {"F64", Float64}, {"F16", Float16}, {"BF16", BFloat16}, {"I8", Int8},
      {"I16", Int16},   {"I32", Int32},   {"I64", Int64},   {"U8", UInt8},      {"U16", UInt16},
      {"U32", UInt32},  {"U64", UInt64},  {"BOOL", Bool}};
  const auto found = kTypes.find(dtype.string());
  if (found == kTypes.end()) dtype.reject("F32, F16, BF16, F64, BOOL or an integer type");
  return found->second;
}

std::string_view header_of(const MappedFile& file, const std::string& name) {
  const std::string_view text = file.text();
  if (text.starts_with("version https://git-lfs")) {
    fail(ErrorCode::InvalidFile,
         "{}: this is a Git LFS pointer, not the weights; run 'git lfs pull'", name);
  }
  uint64_t length = 0;
  if (text.size() <= sizeof(length))
    fail(ErrorCode::InvalidFile, "{}: truncated to {} bytes", name, text.size());
  std::memcpy(&length, text.data(), sizeof(length));
  if (length > kMaxHeaderBytes || text[sizeof(length)] != '{') {
    fail(ErrorCode::InvalidFile, "{}: not a safetensors file", name);
  }
  if (length > text.size() - sizeof(length)) {
    fail(ErrorCode::InvalidFile, "{}: truncated: the header needs {} bytes, and the file has {}",
         name, length + sizeof(length), text.size());
  }
  return text.substr(sizeof(length), length);
}

}  // namespace

std::map<std::string, Tensor> read_safetensors(const std::filesystem::path& path) {
  const MappedFile file(path);
  const std::string_view header = header_of(file, path.string());
  const size_t data_start = sizeof(uint64_t) + header.size();

  std::map<std::string, Tensor> tensors;
  std::vector<std::pair<size_t, size_t>> extents;
  for (const auto& [name, entry] : Json::parse(header, path.string()).members()) {
    if (name == "__metadata__") continue;
    const ElementType type = type_of(entry["dtype"]);
    Shape shape;
    for (const Json& size : entry["shape"].elements()) shape.push_back(size.integer(0));
    const std::vector<Json> offsets = entry["data_offsets"].elements();
    if (offsets.size() != 2) entry["data_offsets"].reject("two offsets");
    const size_t begin = offsets[0].integer(0);
    const size_t end = offsets[1].integer(static_cast<int64_t>(begin));
    if (data_start + end > file.bytes().size()) {
      fail(ErrorCode::InvalidFile, "{}: truncated: '{}' ends at byte {}, and the file has {}",
           path.string(), name, data_start + end, file.bytes().size());
    }
    try {
      const Tensor tensor =
          Tensor::view(type, shape, file.bytes().data() + data_start + begin, file.owner());
      if (tensor.bytes().size() != end - begin) {
        fail(ErrorCode::InvalidFile, "{}{} takes {} bytes, not {}", name_of(type), to_string(shape),
             tensor.bytes().size(), end - begin);
      }
      tensors[name] = tensor;
    } catch (const Error& error) {
      fail(ErrorCode::InvalidFile, "{}: {}", entry.place(), error.what());
    }
    extents.emplace_back(begin, end);
  }

  // The tensors tile the rest of the file. Bytes that were added or lost would shift every weight.
  std::ranges::sort(extents);
  size_t covered = 0;
  for (const auto& [begin, end] : extents) {
    if (begin != covered) break;
    covered = end;
  }
  if (data_start + covered != file.bytes().size() ||
      (!extents.empty() && extents.back().second != covered)) {
    fail(ErrorCode::InvalidFile, "{}: damaged: its tensors account for {} of its {} bytes",
         path.string(), data_start + covered, file.bytes().size());
  }
  return tensors;
}

}  // namespace tercel::hf
