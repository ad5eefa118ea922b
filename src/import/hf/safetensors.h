#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "tercel/tensor.h"

namespace tercel::hf {

/// The tensors of a safetensors file, as views into its mapping, which they keep alive. They may
/// not be aligned.
std::map<std::string, Tensor> read_safetensors(const std::filesystem::path& path);

}  // namespace tercel::hf
