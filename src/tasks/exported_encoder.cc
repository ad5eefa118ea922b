#include "tasks/exported_encoder.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/convert.h"
#include "base/error.h"

namespace tercel {

ExportedEncoder::ExportedEncoder(Model model, std::string name)
    : model_(std::move(model)),
      name_(std::move(name)),
      outputs_{find_output("start", "unstack:0"), find_output("end", "unstack:1")} {
  for (const TensorInfo& input : model_.inputs()) {
    if (roles_.emplace_back(role_of(input)) == Role::Label) continue;
    const int64_t* batch = input.shape.empty() ? nullptr : std::get_if<int64_t>(input.shape.data());
    if (input.shape.size() != 2 || (batch != nullptr && *batch != 1)) {
      fail(ErrorCode::Unsupported,
           "{}: input {:?} must have the shape [batch, sequence] and allow a batch of 1", name_,
           input.name);
    }
    if (const int64_t* length = std::get_if<int64_t>(&input.shape[1])) fixed_length_ = *length;
  }
  if (std::ranges::count(roles_, Role::Ids) != 1)
    fail(ErrorCode::InvalidArgument, "{}: expected one input named 'input_ids'", name_);
  if (fixed_length_ && std::ranges::count(roles_, Role::Mask) == 0) {
    fail(ErrorCode::Unsupported,
         "{}: the length is fixed at {}, and there is no 'attention_mask' to hide padding", name_,
         *fixed_length_);
  }
}

ExportedEncoder::Role ExportedEncoder::role_of(const TensorInfo& input) const {
  static constexpr std::array<std::pair<std::string_view, Role>, 7> kNames{{
      {"input_ids", Role::Ids},
      {"token_type_ids", Role::TypeIds},
      {"segment_ids", Role::TypeIds},
      {"attention_mask", Role::Mask},
      {"input_mask", Role::Mask},
      {"position_ids", Role::Positions},
      {"unique_ids", Role::Label},
  }};
  // Exporters add suffixes, such as ":0" and ".1".
  for (const auto& [prefix, role] : kNames) {
    if (input.name.starts_with(prefix)) return role;
  }
  fail(ErrorCode::Unsupported,
       "{}: expected inputs such as 'input_ids', 'attention_mask' and 'token_type_ids', got {:?}",
       name_, input.name);
}

size_t ExportedEncoder::find_output(std::string_view part, std::string_view alias) const {
  std::string names;
  for (size_t i = 0; i < model_.outputs().size(); ++i) {
    const std::string& name = model_.outputs()[i].name;
    if (name == alias ||
        fmt::format("_{}_", name).find(fmt::format("_{}_", part)) != std::string::npos)
      return i;
    names += fmt::format("{}{:?}", i > 0 ? ", " : "", name);
  }
  fail(ErrorCode::InvalidArgument,
       "{} is not a question-answering model: it has no output '{}_logits', only {}", name_, part,
       names);
}

std::vector<Tensor> ExportedEncoder::run(const PackedBatch& batch) const {
  std::vector<Tensor> results(outputs_.size());
  for (Tensor& result : results) result = Tensor(ElementType::Float32, {std::ssize(batch.ids)});
  for (size_t sequence = 0; sequence + 1 < batch.offsets.size(); ++sequence) {
    const size_t first = batch.offsets[sequence];
    const size_t count = batch.offsets[sequence + 1] - first;
    const size_t length = std::max(count, fixed_length_.value_or(0));
    std::vector<std::pair<std::string, Tensor>> inputs;
    for (size_t i = 0; i < roles_.size(); ++i) {
      const TensorInfo& input = model_.inputs()[i];
      Shape shape(input.shape.size(), 1);
      if (roles_[i] != Role::Label) shape[1] = static_cast<int64_t>(length);
      Tensor tensor(ElementType::Int32, shape);
      const std::span<int32_t> row = tensor.values<int32_t>();
      if (roles_[i] == Role::Ids) std::copy_n(&batch.ids[first], count, row.begin());
      if (roles_[i] == Role::TypeIds) std::copy_n(&batch.type_ids[first], count, row.begin());
      if (roles_[i] == Role::Mask) std::fill_n(row.begin(), count, 1);
      if (roles_[i] == Role::Positions) std::iota(row.begin(), row.end(), 0);
      inputs.emplace_back(input.name, convert(tensor, input.type));
    }
    const std::vector<Tensor> outputs = model_.run(inputs);
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor& logits = outputs[outputs_[i]];
      if (logits.size() != length) {
        fail(ErrorCode::InvalidArgument,
             "{}: output {:?} must have a logit for each of {} tokens, got {}", name_,
             model_.outputs()[outputs_[i]].name, length, logits.size());
      }
      convert(logits.type(), logits.data(), ElementType::Float32,
              &results[i].values<float>()[first], count);
    }
  }
  return results;
}

}  // namespace tercel
