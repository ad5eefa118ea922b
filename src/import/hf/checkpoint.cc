#include "import/hf/checkpoint.h"

#include <set>

#include "base/element_type.h"
#include "base/error.h"
#include "base/json.h"
#include "base/shape.h"
#include "hub/model_files.h"
#include "import/hf/safetensors.h"

namespace tercel::hf {
namespace {

std::string canonical(std::string name, const std::string& base_prefix) {
  if (name.starts_with(base_prefix + ".")) name.erase(0, base_prefix.size() + 1);
  // Checkpoints converted from TensorFlow keep its names for a norm's parameters.
  if (name.ends_with("LayerNorm.gamma")) name.replace(name.size() - 5, 5, "weight");
  if (name.ends_with("LayerNorm.beta")) name.replace(name.size() - 4, 4, "bias");
  return name;
}

// One file, or the shards that an index lists.
std::vector<std::filesystem::path> weight_files(const hub::ModelFiles& files) {
  const auto file = files.require_any({"model.safetensors", "model.safetensors.index.json"});
  if (file.extension() != ".json") return {file};
  std::set<std::string> shards;
  for (const auto& [weight, shard] : Json::read(file)["weight_map"].members())
    shards.insert(shard.string());
  std::vector<std::filesystem::path> paths;
  paths.reserve(shards.size());
  for (const std::string& shard : shards) paths.push_back(files.require(shard));
  return paths;
}

}  // namespace

Checkpoint::Checkpoint(const hub::ModelFiles& files, const std::string& base_prefix)
    : model_(files.name()) {
  for (const auto& path : weight_files(files)) {
    for (auto& [name, tensor] : read_safetensors(path)) {
      if (!tensors_.emplace(canonical(name, base_prefix), std::move(tensor)).second) {
        fail(ErrorCode::InvalidFile, "{}: the weight '{}' is stored twice", path.string(), name);
      }
    }
  }
}

const Tensor& Checkpoint::get(const std::string& name, const Shape& shape) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) {
    fail(ErrorCode::InvalidFile,
         "{}: config.json calls for the weight '{}', which the checkpoint lacks", model_, name);
  }
  const Tensor& tensor = found->second;
  if (tensor.shape() != shape) {
    fail(ErrorCode::InvalidFile,
         "{}: the weight '{}' has the shape {}, but config.json calls for {}", model_, name,
         to_string(tensor.shape()), to_string(shape));
  }
  if (!is_floating(tensor.type())) {
    fail(ErrorCode::Unsupported, "{}: the weight '{}' is {}, not floating-point", model_, name,
         name_of(tensor.type()));
  }
  return tensor;
}

void Checkpoint::expect_none(const std::string& prefix) const {
  const auto found = tensors_.lower_bound(prefix);
  if (found == tensors_.end() || !found->first.starts_with(prefix)) return;
  fail(ErrorCode::InvalidFile,
       "{}: the checkpoint has the weight '{}', which config.json has no place for", model_,
       found->first);
}

}  // namespace tercel::hf
