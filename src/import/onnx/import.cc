#include "import/onnx/import.h"

#include <algorithm>
#include <array>
#include <set>

#include "hub/model_files.h"
#include "import/onnx/rows.h"
#include "import/onnx/scope.h"
#include "ops/nested.h"
#include "ops/operators.h"

namespace tercel::onnx {
namespace {

namespace fs = std::filesystem;

/// A later opset may change what an operator means.
constexpr int64_t kNewestOpset = 29;

/// The operators of a model that have no row, each with its count and its first node.
class Unsupported {
 public:
  explicit Unsupported(const ModelProto& model) : model_(model), pending_{&model.graph} {
    while (!pending_.empty()) {
      const GraphProto* graph = pending_.back();
      pending_.pop_back();
      for (const NodeProto& node : graph->nodes) visit(node);
    }
  }

  void refuse_any() const {
    if (found_.empty()) return;
    std::string list;
    for (const auto& [name, use] : found_) {
      list += fmt::format("{}{} ({} '{}')", list.empty() ? "" : ", ", name,
                          use.count == 1 ? "1 node," : fmt::format("{} nodes, such as", use.count),
                          use.example);
    }
    fail(ErrorCode::Unsupported, "these operators are not supported: {}", list);
  }

 private:
  struct Use {
    std::string_view example;
    size_t count = 0;
  };

  void visit(const NodeProto& node) {
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) pending_.push_back(attribute.graph.get());
    }
    if (const FunctionProto* function = model_.function_of(node)) {
      if (called_.insert(function).second) pending_.push_back(&function->body);
    } else if (find_row(node.domain, node.op_type) == nullptr) {
      const std::string name =
          fmt::format("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.op_type);
      ++found_.try_emplace(name, Use{node.name}).first->second.count;
    }
  }

  const ModelProto& model_;
  std::vector<const GraphProto*> pending_;
  std::set<const FunctionProto*> called_;
  std::map<std::string, Use> found_;
};

void check_opset(const Opsets& opsets) {
  const auto found = opsets.find("");
  if (found == opsets.end() || (found->second >= 1 && found->second <= kNewestOpset)) return;
  fail(ErrorCode::Unsupported, "opset {} is not supported; the newest is {}", found->second,
       kNewestOpset);
}

// The type of an input or an output, which must be a tensor of known rank.
ElementType declared_type(const ValueInfoProto& info, std::string_view role) {
  try {
    if (!info.other_kind.empty())
      fail(ErrorCode::Unsupported, "it is {}, and only tensors are supported", info.other_kind);
    if (!info.shape || info.shape->size() > kMaxRank) {
      fail(ErrorCode::Unsupported, "it must declare a shape of at most {} dimensions", kMaxRank);
    }
    return element_type(info.type);
  } catch (const Error& error) {
    rethrow_in(fmt::format("{} '{}'", role, info.name), error);
  }
}

void add_declared_input(Graph& graph, const ValueInfoProto& input) {
  // Exporters write these for any size that is not fixed, with no claim that two are equal.
  constexpr std::array<std::string_view, 5> kNameless{"", "?", "*", "-1", "None"};
  const ElementType type = declared_type(input, "input");
  Dims shape;
  for (const auto& [size, name] : *input.shape) {
    const bool nameless = std::ranges::count(kNameless, name) > 0;
    shape.push_back(size ? *size
                         : graph.symbol(nameless ? fmt::format("{}_{}", input.name, shape.size())
                                                 : std::string(name)));
  }
  graph.add_input(std::string(input.name), type, std::move(shape));
}

Graph graph_with_inputs(const GraphProto& proto) {
  Graph graph(operators());
  for (const ValueInfoProto& input : proto.inputs) add_declared_input(graph, input);
  return graph;
}

// Completes a graph that has only its inputs.
Graph import_main(Import& import, Graph graph) {
  const ModelProto& model = import.document->model;
  Scope scope(import, graph, model.opsets);
  for (size_t i = 0; i < graph.inputs().size(); ++i)
    scope.define(model.graph.inputs[i].name, graph.inputs()[i]);
  const std::vector<Value*> values = scope.import_graph(model.graph);
  std::set<std::string_view> listed;
  for (size_t i = 0; i < values.size(); ++i) {
    const ValueInfoProto& output = model.graph.outputs[i];
    if (!output.other_kind.empty()) declared_type(output, "output");
    if (output.type != 0 && element_type(output.type) != values[i]->type) {
      fail(ErrorCode::InvalidFile, "output '{}' is declared as {}, but is {}", output.name,
           name_of(element_type(output.type)), name_of(values[i]->type));
    }
    if (listed.insert(output.name).second) graph.add_output(std::string(output.name), values[i]);
  }
  graph.remove_dead_nodes();
  return graph;
}

// For a model in which sizes decide a rank: one node, which imports it for each set of shapes.
Graph import_for_each_shape(const std::shared_ptr<const Document>& document) {
  const GraphProto& proto = document->model.graph;
  Graph graph = graph_with_inputs(proto);
  std::vector<std::string_view> names;
  std::vector<Procedure::Result> results;
  for (const ValueInfoProto& output : proto.outputs) {
    if (std::ranges::count(names, output.name) > 0) continue;
    names.push_back(output.name);
    results.push_back({declared_type(output, "output")});
    results.back().shape.resize(output.shape->size());
  }
  const size_t count = proto.inputs.size();
  Builder builder(graph);
  const std::vector<Value*> values =
      ops::add_specialized(builder, "Model", graph.inputs(), std::vector<bool>(count),
                           std::move(results), [=](const ops::Specialization& run) {
                             Import import{document};
                             Graph specialized(operators());
                             for (size_t i = 0; i < count; ++i) run.add_input(specialized, i);
                             return import_main(import, std::move(specialized));
                           });
  for (size_t i = 0; i < values.size(); ++i) graph.add_output(std::string(names[i]), values[i]);
  return graph;
}

Graph import_document(const std::shared_ptr<const Document>& document) {
  const ModelProto& model = document->model;
  check_opset(model.opsets);
  for (const auto& [name, function] : model.functions) check_opset(function.opsets);
  Unsupported(model).refuse_any();
  Graph graph = graph_with_inputs(model.graph);
  const bool symbolic = !graph.symbols().empty();
  Import import{document};
  try {
    return import_main(import, std::move(graph));
  } catch (const Error&) {
    const bool ranked = std::ranges::all_of(
        model.graph.outputs, [](const ValueInfoProto& output) { return output.shape.has_value(); });
    if (!import.needs_constant_shapes || !symbolic || !ranked) throw;
  }
  return import_for_each_shape(document);
}

std::optional<std::string> only_onnx_file(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, no_folder)) {
    if (entry.path().extension() == ".onnx") names.insert(entry.path().filename());
  }
  if (names.size() > 1) {
    fail(ErrorCode::InvalidArgument, "{}: the folder has {} .onnx files; name one, such as {}",
         folder.string(), names.size(), (folder / *names.begin()).string());
  }
  return names.empty() ? std::nullopt : std::optional(*names.begin());
}

}  // namespace

bool names_onnx_file(const hub::ModelFiles& files) {
  const fs::path path = files.name();
  const fs::path extension = path.extension();
  std::error_code missing;
  return fs::exists(path, missing) && !fs::is_directory(path, missing) && extension != ".json" &&
         extension != ".safetensors" && extension != ".txt";
}

std::optional<std::string> find_model_file(const hub::ModelFiles& files) {
  if (names_onnx_file(files)) return fs::path(files.name()).filename();
  for (const char* name : {"model.onnx", "onnx/model.onnx"}) {
    if (files.find(name)) return name;
  }
  return only_onnx_file(files.name());
}

Graph import_model(const hub::ModelFiles& files, const std::string& file) {
  const fs::path path = files.require(file);
  const auto document = std::make_shared<Document>(
      path, [files, folder = fs::path(file).parent_path()](const std::string& name) {
        return files.require(folder / name);
      });
  try {
    document->model = parse_model(document->tensors.file());
    return import_document(document);
  } catch (const Error& error) {
    rethrow_in(path.string(), error);
  }
}

}  // namespace tercel::onnx
