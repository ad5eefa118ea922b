#include "import/hf/import.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "hub/model_files.h"
#include "import/hf/transformer.h"

namespace tercel::hf {
namespace {

struct Architecture {
  std::string_view model_type;
  /// transformers' base_model_prefix.
  const char* prefix;
  void (*build)(Transformer&);
};

constexpr std::array kArchitectures{
    Architecture{"bert", "bert", build_bert},
    Architecture{"distilbert", "distilbert", build_distilbert},
};

const Architecture& architecture_of(const Json& config) {
  const std::string type = config["model_type"].string();
  std::string known;
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.model_type == type) return architecture;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", architecture.model_type);
  }
  fail(ErrorCode::Unsupported, "{}: the architecture {:?} is not supported; these are: {}",
       config.place(), type, known);
}

Head declared_head(const std::string& class_name) {
  if (class_name.ends_with("ForQuestionAnswering")) return Head::QuestionAnswering;
  if (class_name.ends_with("ForSequenceClassification")) return Head::SequenceClassification;
  if (class_name.ends_with("ForTokenClassification")) return Head::TokenClassification;
  return Head::None;
}

}  // namespace

TextModel import_model(const hub::ModelFiles& files, Head head, Layout layout) {
  const Json config = Json::read(files.require("config.json"));
  const Architecture& architecture = architecture_of(config);
  if (!config["quantization_config"].is_null())
    config["quantization_config"].reject("none, as only float weights are read");
  if (config["is_decoder"].boolean_or(false))
    config["is_decoder"].reject("false, as only encoders are supported");
  if (!config["pruned_heads"].members().empty()) config["pruned_heads"].reject("no pruned heads");

  const std::vector<Json> classes = config["architectures"].elements();
  const std::string class_name = classes.empty() ? "" : classes[0].string();
  if (head == Head::Declared) head = declared_head(class_name);
  const Checkpoint checkpoint(files, architecture.prefix);
  if (head == Head::QuestionAnswering && !checkpoint.has("qa_outputs.weight")) {
    fail(ErrorCode::InvalidArgument,
         "{} is not a question-answering model: {}it has no weight 'qa_outputs.weight'",
         files.name(), class_name.empty() ? "" : fmt::format("it is a {:?}, and ", class_name));
  }

  Transformer transformer(config, checkpoint, head, layout);
  architecture.build(transformer);
  return std::move(transformer).finish();
}

}  // namespace tercel::hf
