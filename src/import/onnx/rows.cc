#include "import/onnx/rows.h"

#include <unordered_map>

namespace tercel::onnx {

std::vector<Row> activation_rows();
std::vector<Row> arithmetic_rows();
std::vector<Row> attention_rows();
std::vector<Row> constant_rows();
std::vector<Row> control_rows();
std::vector<Row> indexing_rows();
std::vector<Row> matrix_rows();
std::vector<Row> microsoft_rows();
std::vector<Row> movement_rows();
std::vector<Row> normalization_rows();
std::vector<Row> packing_rows();
std::vector<Row> quantized_rows();
std::vector<Row> random_rows();
std::vector<Row> recurrent_rows();
std::vector<Row> reduction_rows();
std::vector<Row> sampling_rows();
std::vector<Row> sequence_rows();
std::vector<Row> shape_rows();
std::vector<Row> signal_rows();
std::vector<Row> window_rows();

const Row* find_row(std::string_view domain, std::string_view op_type) {
  static const auto all = [] {
    std::unordered_map<std::string_view, Row> rows;
    for (const auto family : {
             activation_rows, arithmetic_rows, attention_rows, constant_rows,  control_rows,
             indexing_rows,   matrix_rows,     microsoft_rows, movement_rows,  normalization_rows,
             packing_rows,    quantized_rows,  random_rows,    recurrent_rows, reduction_rows,
             sampling_rows,   sequence_rows,   shape_rows,     signal_rows,    window_rows,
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
