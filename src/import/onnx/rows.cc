#include "import/onnx/rows.h"

#include <unordered_map>

namespace tercel::onnx {

std::vector<Row> constant_rows();
std::vector<Row> control_rows();

const Row* find_row(std::string_view domain, std::string_view op_type) {
  static const auto all = [] {
    std::unordered_map<std::string_view, Row> rows;
    for (const auto family : {
             constant_rows,
             control_rows,
         }) {
      for (const Row& row : family()) rows.emplace(row.name, row);
    }
    return rows;
  }();
  const auto found =
      domain.empty() ? all.find(op_type) : all.find(fmt::format("{}.{}", domain, op_type));
  return found == all.end() ? nullptr : &found->second;
}

}  // namespace tercel::onnx
