#include "tools/inputs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <random>
#include <set>

#include "base/convert.h"
#include "base/element_type.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "base/shape.h"
#include "import/onnx/tensors.h"
#include "tercel/files.h"
#include "tercel/inspect.h"
#include "tools/npy.h"
#include "tools/number_text.h"

namespace tercel::tools {
namespace {

namespace fs = std::filesystem;

using Names = std::set<std::string>;
using Assignments = std::map<std::string, std::string>;

constexpr int64_t kUnknown = -1;

// Splits each "NAME=VALUE" after the longest of `names` that fits, since both parts may hold '='.
// An entry with no '=' is for the model's only input.
Assignments assign(const std::vector<std::string>& entries, const Names& names,
                   const std::vector<TensorInfo>& inputs, std::string_view form) {
  Assignments values;
  for (const std::string& entry : entries) {
    auto name = std::find_if(names.rbegin(), names.rend(),
                             [&](const std::string& n) { return entry.starts_with(n + '='); });
    const bool named = name != names.rend();
    if (!named && (inputs.size() != 1 || entry.find('=') != std::string::npos)) {
      fail(ErrorCode::NotFound, "expected {}, got '{}'; the model's names are: {}", form, entry,
           fmt::join(names, ", "));
    }
    const std::string& key = named ? *name : inputs[0].name;
    if (!values.emplace(key, entry.substr(named ? key.size() + 1 : 0)).second)
      fail(ErrorCode::InvalidArgument, "{} is given twice for '{}'", form, key);
  }
  return values;
}

Shape parse_shape(const std::string& name, std::string_view text) {
  Shape shape;
  for (const char* next = text.begin(); next != text.end();) {
    const bool separated = shape.empty() || *next++ == 'x';
    const auto [end, error] = std::from_chars(next, text.end(), shape.emplace_back());
    if (!separated || error != std::errc() || shape.back() < 0) {
      fail(ErrorCode::InvalidArgument, "the shape of '{}' must be like 1x3x224x224, got '{}'", name,
           text);
    }
    next = end;
  }
  return shape;
}

// What is known of the inputs' shapes: from the model, the user, and the inputs seen so far.
class Shapes {
 public:
  Shapes(const std::vector<TensorInfo>& inputs, const std::vector<std::string>& entries) {
    Names names;
    for (const TensorInfo& input : inputs) {
      names.insert(input.name);
      for (const auto& size : input.shape) {
        if (const auto* symbol = std::get_if<std::string>(&size)) names.insert(*symbol);
      }
    }
    for (const auto& [name, text] : assign(entries, names, inputs, "NAME=SHAPE")) {
      const Shape shape = parse_shape(name, text);
      if (const auto input = std::ranges::find(inputs, name, &TensorInfo::name);
          input != inputs.end()) {
        learn(*input, given_[name] = shape);
      } else if (shape.size() == 1) {
        given_sizes_[name] = sizes_[name] = shape[0];
      } else {
        fail(ErrorCode::InvalidArgument, "'{}' is a single size, got '{}'", name, text);
      }
    }
  }

  /// Throws if the user asked for another shape.
  void learn(const TensorInfo& input, const Shape& shape) {
    bool agrees = !given_.contains(input.name) || given_.at(input.name) == shape;
    for (size_t axis = 0; axis < std::min(shape.size(), input.shape.size()); ++axis) {
      const auto* symbol = std::get_if<std::string>(&input.shape[axis]);
      if (symbol == nullptr) continue;
      sizes_.emplace(*symbol, shape[axis]);
      agrees &= !given_sizes_.contains(*symbol) || given_sizes_.at(*symbol) == shape[axis];
    }
    if (!agrees) {
      fail(ErrorCode::InvalidArgument, "input '{}' has the shape {}, and --shape gives another",
           input.name, to_string(shape));
    }
  }

  /// With kUnknown for each size that is still open.
  Shape of(const TensorInfo& input) const {
    if (given_.contains(input.name)) return given_.at(input.name);
    Shape shape;
    for (const auto& size : input.shape) {
      const auto* symbol = std::get_if<std::string>(&size);
      shape.push_back(symbol == nullptr          ? std::get<int64_t>(size)
                      : sizes_.contains(*symbol) ? sizes_.at(*symbol)
                                                 : kUnknown);
    }
    return shape;
  }

 private:
  std::map<std::string, Shape> given_;
  std::map<std::string, int64_t> given_sizes_;
  std::map<std::string, int64_t> sizes_;
};

[[noreturn]] void ask_for_shape(const TensorInfo& input) {
  fail(ErrorCode::InvalidArgument, "input '{}' is {}: give its sizes with --shape", input.name,
       type_and_shape(input));
}

// One open size follows from the count. A matrix with both open has a row on each line.
Tensor shape_numbers(const Numbers& numbers, const TensorInfo& input, Shape shape) {
  const size_t count = numbers.elements.size();
  if (count == 0 && std::ranges::count(shape, 0) == 0)
    fail(ErrorCode::InvalidFile, "it has no numbers");
  if (shape == Shape{kUnknown, kUnknown}) {
    if (!numbers.rows) fail(ErrorCode::InvalidFile, "its lines have unequal counts of numbers");
    shape[0] = static_cast<int64_t>(*numbers.rows);
  }
  if (std::ranges::count(shape, kUnknown) > 1) ask_for_shape(input);
  const auto open = std::ranges::find(shape, kUnknown);
  if (open != shape.end()) *open = 1;
  const size_t unit = element_count(shape);
  if (open != shape.end() && unit > 0) *open = static_cast<int64_t>(count / unit);
  if (element_count(shape) != count) {
    fail(ErrorCode::InvalidFile, "input '{}' is {}: expected {}{} numbers, got {}", input.name,
         type_and_shape(input), open == shape.end() ? "" : "a multiple of ", unit, count);
  }
  return Tensor::view(input.type, shape, numbers.elements.data(), numbers.elements.owner());
}

bool is_text(const fs::path& file) {
  return file.extension() != ".npy" && file.extension() != ".pb";
}

Tensor read(const fs::path& file, const TensorInfo& input, const Shapes& shapes) {
  // These three name the file in their own errors.
  if (file.extension() == ".pb") return onnx::read_tensor_file(file);
  const std::string text = is_text(file) ? read_text(file) : "";
  const auto mapped = is_text(file) ? std::nullopt : std::optional(MappedFile(file));
  try {
    if (!mapped) return shape_numbers(parse_numbers(text, input.type), input, shapes.of(input));
    return parse_npy(mapped->text());
  } catch (const Error& error) {
    rethrow_in(file.string(), error);
  }
}

Tensor generate(const TensorInfo& input, Shape shape, std::mt19937& random) {
  if (!shape.empty() && shape[0] == kUnknown) shape[0] = 1;
  if (std::ranges::count(shape, kUnknown) > 0) ask_for_shape(input);
  Tensor tensor(ElementType::Float32, shape);
  const bool mask = input.name.find("mask") != std::string::npos;
  std::normal_distribution<float> normal;
  for (float& value : tensor.values<float>())
    value = mask ? 1 : is_floating(input.type) ? normal(random) : static_cast<float>(random() % 2);
  return convert(tensor, input.type);
}

}  // namespace

std::vector<Input> make_inputs(const std::vector<TensorInfo>& inputs, const InputSources& sources,
                               Missing missing) {
  Names names;
  for (const TensorInfo& input : inputs) names.insert(input.name);
  const Assignments files = assign(sources.files, names, inputs, "NAME=FILE");
  std::vector<Input> results;
  for (const TensorInfo& input : inputs) {
    const auto file = files.find(input.name);
    if (file == files.end() ? missing == Missing::Refuse : file->second.empty())
      fail(ErrorCode::InvalidArgument, "input '{}' has no file", input.name);
    results.push_back({.name = input.name, .file = file == files.end() ? "" : file->second});
  }

  // Those that know most of their shapes go first, and settle sizes for the others.
  enum Source : uint8_t { kBinary, kText, kGenerated };
  Shapes shapes(inputs, sources.shapes);
  std::mt19937 random;
  for (const Source source : {kBinary, kText, kGenerated}) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const fs::path& file = results[i].file;
      if (source != (file.empty() ? kGenerated : is_text(file) ? kText : kBinary)) continue;
      results[i].tensor = file.empty() ? generate(inputs[i], shapes.of(inputs[i]), random)
                                       : read(file, inputs[i], shapes);
      shapes.learn(inputs[i], results[i].tensor.shape());
    }
  }
  return results;
}

std::vector<fs::path> files_read(const std::string& model, const std::vector<Input>& inputs) {
  std::vector<fs::path> files{model};
  for (const Input& input : inputs) files.push_back(input.file);
  return files;
}

TensorInfo info_of(const std::string& name, const Tensor& tensor) {
  return {name, tensor.type(), {tensor.shape().begin(), tensor.shape().end()}};
}

}  // namespace tercel::tools
