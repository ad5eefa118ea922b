// Reading protocol buffers. A field of an unexpected wire type is passed over, as an unknown one
// is.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <type_traits>

#include "base/error.h"

namespace tercel::onnx {

class Field {
 public:
  explicit Field(std::string_view message) : reader_(message.data(), message.size()) {}

  /// Moves to the next field, if there is one.
  bool next() {
    if (unread_) reader_.skip();
    return unread_ = reader_.next();
  }

  // Each of these reads the current field if it has that number, and says whether it did.
  bool read(uint32_t number, std::string_view& bytes) {
    if (!take(number, Wire::length_delimited)) return false;
    const protozero::data_view view = reader_.get_view();
    bytes = {view.data(), view.size()};
    return true;
  }
  bool read(uint32_t number, int64_t& value) {
    if (!take(number, Wire::varint)) return false;
    value = reader_.get_int64();
    return true;
  }
  bool read(uint32_t number, float& value) {
    if (!take(number, Wire::fixed32)) return false;
    value = reader_.get_float();
    return true;
  }
  bool read(uint32_t number, double& value) {
    if (!take(number, Wire::fixed64)) return false;
    value = reader_.get_double();
    return true;
  }
  /// A repeated field of T, packed or not.
  template <class T, class List>
  bool append(uint32_t number, List& list) {
    if (T value{}; read(number, value)) {
      list.push_back(value);
      return true;
    }
    if (!take(number, Wire::length_delimited)) return false;
    const auto add = [&](const auto& packed) {
      for (const auto value : packed) list.push_back(value);
    };
    if constexpr (std::is_same_v<T, int64_t>) add(reader_.get_packed_int64());
    if constexpr (std::is_same_v<T, float>) add(reader_.get_packed_float());
    if constexpr (std::is_same_v<T, double>) add(reader_.get_packed_double());
    return true;
  }

 private:
  using Wire = protozero::pbf_wire_type;

  bool take(uint32_t number, Wire wire) {
    if (!unread_ || reader_.tag() != number || reader_.wire_type() != wire) return false;
    unread_ = false;
    return true;
  }

  protozero::pbf_reader reader_;
  bool unread_ = false;
};

/// Calls `visit` with each field of a message.
template <class Visit>
void for_each_field(std::string_view message, const Visit& visit) {
  try {
    for (Field field(message); field.next();) visit(field);
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorCode::InvalidFile, "the file is cut short, or is not in ONNX's format");
  } catch (const protozero::exception&) {
    fail(ErrorCode::InvalidFile, "the file is damaged, or is not in ONNX's format");
  }
}

}  // namespace tercel::onnx
