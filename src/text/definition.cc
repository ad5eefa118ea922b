#include "text/definition.h"

namespace tercel::text {

BertNormalization configure(BertNormalization steps, const Json& config) {
  steps.lowercase = config["do_lower_case"].boolean_or(steps.lowercase);
  steps.space_chinese = config["tokenize_chinese_chars"].boolean_or(steps.space_chinese);
  if (const Json strip = config["strip_accents"]; !strip.is_null())
    steps.strip_accents = strip.boolean();
  return steps;
}

int32_t read_id(const Json& json) { return static_cast<int32_t>(json.integer(0, INT32_MAX)); }

AddedToken read_added_token(const Json& json, int32_t id) {
  return {.content = json["content"].string(),
          .id = id,
          .normalized = json["normalized"].boolean_or(!json["special"].boolean_or(false)),
          .single_word = json["single_word"].boolean_or(false),
          .strip_left = json["lstrip"].boolean_or(false),
          .strip_right = json["rstrip"].boolean_or(false)};
}

void set_bert_templates(Definition& definition, int32_t classifier, int32_t separator) {
  definition.single = {{.id = classifier}, {.source = 0}, {.id = separator}};
  definition.pair = definition.single;
  definition.pair.push_back({.source = 1, .type_id = 1});
  definition.pair.push_back({.id = separator, .type_id = 1});
}

}  // namespace tercel::text
