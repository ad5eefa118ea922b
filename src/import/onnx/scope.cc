#include "import/onnx/scope.h"

#include <algorithm>

#include "base/convert.h"
#include "import/onnx/rows.h"
#include "passes/fold.h"

namespace tercel::onnx {
namespace {

/// Counting each call of a function, whose expansion can otherwise grow exponentially.
constexpr size_t kMaxNodes = 500'000;
/// Larger constants are weights, which the passes may do better with than fold them.
constexpr int64_t kMaxFolded = 4096;

/// Ends the first try of a row that needs a number which only a run knows.
struct Guess : std::exception {};

bool is_small(const Value* value) {
  return value == nullptr ||
         (constants_of(value->shape) && product(value->shape).constant() <= kMaxFolded);
}

// What a node gives, if its inputs' elements or their sizes decide that.
std::optional<std::vector<Tensor>> known_outputs(const Node& node) {
  if (node.outputs.size() == 1 && node.outputs[0]->contents) {
    const Value& output = *node.outputs[0];
    const auto shape = constants_of(output.shape);
    const auto contents = constants_of(*output.contents);
    if (shape && contents) return std::vector{convert(Tensor(*shape, *contents), output.type)};
  }
  if (!std::ranges::all_of(node.outputs, is_small)) return std::nullopt;
  return passes::folded_outputs(node);
}

/// The nodes that are added to a graph after this is made.
class NewNodes {
 public:
  explicit NewNodes(Graph& graph)
      : graph_(graph), last_old_(graph.nodes().empty() ? end() : std::prev(end())) {}

  std::list<Node>::iterator begin() const {
    return last_old_ == end() ? graph_.nodes().begin() : std::next(last_old_);
  }
  std::list<Node>::iterator end() const { return graph_.nodes().end(); }

  /// The folded nodes stay until the end of the import, as names may still refer to their inputs.
  void fold(Outputs& outputs) const {
    for (Node& node : *this) {
      const auto results = known_outputs(node);
      for (size_t i = 0; results && i < results->size(); ++i) {
        Value* constant = graph_.add_constant((*results)[i]);
        graph_.replace(node.outputs[i], constant);
        std::ranges::replace(outputs, node.outputs[i], constant);
      }
    }
  }

  /// Lets them all be removed as dead.
  void abandon() const {
    for (Node& node : *this) node.data_dependent = false;
  }

 private:
  Graph& graph_;
  std::list<Node>::iterator last_old_;
};

}  // namespace

Scope Scope::inner(Graph& graph) const {
  if (depth_ >= kMaxNesting) {
    fail(ErrorCode::Unsupported, "graphs and function calls nest over {} deep", kMaxNesting);
  }
  Scope scope(import_, graph, opsets_);
  scope.depth_ = depth_ + 1;
  scope.arguments_ = arguments_;
  return scope;
}

int64_t Scope::opset(std::string_view domain) const {
  for (const Opsets* opsets : {&opsets_, &import_.document->model.opsets}) {
    if (const auto found = opsets->find(domain); found != opsets->end()) return found->second;
  }
  fail(ErrorCode::InvalidFile, "the model names no opset for the domain '{}'", domain);
}

void Scope::define(std::string_view name, Value* value) {
  values_[name] = value;
  if (value != nullptr && value->name.empty()) value->name = name;
}

Value* Scope::find(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) fail(ErrorCode::InvalidFile, "nothing defines the name '{}'", name);
  return found->second;
}

Value* Scope::tensor(Value* value) const {
  if (!import_.sequences.contains(value)) return value;
  fail(ErrorCode::Unsupported, "'{}' is a sequence, and only a tensor is supported there",
       value->name);
}

std::vector<Value*> Scope::import_graph(const GraphProto& proto) {
  for (const TensorMessage& initializer : proto.initializers) {
    define(initializer.name, graph_.add_constant(import_.document->tensors.read(initializer)));
  }
  for (const NodeProto& node : proto.nodes) {
    try {
      add(node);
    } catch (const Error& error) {
      const std::string context = fmt::format("{} '{}'", node.op_type, node.name);
      if (std::string_view(error.what()).starts_with(context)) throw;
      rethrow_in(context, error);
    }
  }
  std::vector<Value*> outputs;
  for (const ValueInfoProto& output : proto.outputs) {
    if (outputs.emplace_back(tensor(find(output.name))) == nullptr)
      fail(ErrorCode::InvalidFile, "output '{}' is an input that is left out", output.name);
  }
  return outputs;
}

void Scope::add(const NodeProto& written) {
  if (++import_.nodes_imported > kMaxNodes) {
    fail(ErrorCode::Unsupported, "the model expands to more than {} nodes", kMaxNodes);
  }
  const std::optional<NodeProto> completed =
      arguments_ ? std::optional(with_arguments(written)) : std::nullopt;
  const NodeProto& proto = completed ? *completed : written;
  std::vector<Value*> inputs;
  inputs.reserve(proto.inputs.size());
  for (const std::string_view name : proto.inputs)
    inputs.push_back(name.empty() ? nullptr : find(name));

  const FunctionProto* function = import_.document->model.function_of(proto);
  const Outputs outputs = function ? call(*function, proto, inputs) : import_node(proto, inputs);
  for (size_t i = 0; i < proto.outputs.size(); ++i) {
    if (proto.outputs[i].empty()) continue;
    if (i >= outputs.size() || outputs[i] == nullptr)
      fail(ErrorCode::Unsupported, "output {} is not supported", i);
    define(proto.outputs[i], outputs[i]);
  }
}

NodeProto Scope::with_arguments(const NodeProto& proto) const {
  NodeProto node = proto;
  node.attributes.clear();
  for (const AttributeProto& attribute : proto.attributes) {
    if (attribute.reference.empty()) {
      node.attributes.push_back(attribute);
      continue;
    }
    const auto given = std::ranges::find(*arguments_, attribute.reference, &AttributeProto::name);
    if (given == arguments_->end()) continue;
    if (given->graph) fail(ErrorCode::Unsupported, "a graph cannot be passed to a function");
    node.attributes.emplace_back(*given).name = attribute.name;
  }
  return node;
}

Outputs Scope::call(const FunctionProto& function, const NodeProto& proto,
                    const std::vector<Value*>& inputs) {
  const std::vector<ValueInfoProto>& parameters = function.body.inputs;
  if (inputs.size() > parameters.size()) {
    fail(ErrorCode::InvalidFile, "expected at most {} inputs, got {}", parameters.size(),
         inputs.size());
  }
  std::vector<AttributeProto> arguments = proto.attributes;
  arguments.insert(arguments.end(), function.defaults.begin(), function.defaults.end());
  Scope body(import_, graph_, function.opsets);
  body.depth_ = inner(graph_).depth_;
  body.arguments_ = &arguments;
  for (size_t i = 0; i < parameters.size(); ++i) {
    body.define(parameters[i].name, i < inputs.size() ? inputs[i] : nullptr);
  }
  return body.import_graph(function.body);
}

Outputs Scope::try_row(OnnxNode& node) {
  const NodeProto& proto = node.proto_;
  const Row* row = find_row(proto.domain, proto.op_type);
  if (row == nullptr) fail(ErrorCode::Unsupported, "the operator is not supported");
  Outputs outputs = row->import(node);
  for (size_t i = 0; i < proto.attributes.size(); ++i) {
    if (node.attributes_read_[i]) continue;
    fail(ErrorCode::Unsupported, "the attribute '{}' is not supported in opset {}",
         proto.attributes[i].name, node.opset());
  }
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.has(i) && !node.inputs_read_[i])
      fail(ErrorCode::Unsupported, "input {} is not supported", i);
  }
  return outputs;
}

Dim Scope::guess_size() const {
  // An argument may be negative, which a symbol never is. That matters if any size is kept.
  return guessing_ ? graph_.late_symbol() : graph_.late_symbol() - graph_.late_symbol();
}

void Scope::allow_guess() const {
  if (!guessing_) throw Guess();
}

std::vector<Value*> Scope::vague(std::vector<Value*> inputs, bool all_of_first) {
  for (Value*& input : inputs) {
    const bool all = all_of_first && &input == inputs.data();
    if (tensor(input) == nullptr || (input->constant && !all)) continue;
    input = &import_.stand_ins.emplace_back(Value{input->name, input->type, input->shape});
    for (Dim& size : input->shape) size = size.constant() && !all ? size : graph_.late_symbol();
  }
  return inputs;
}

// A row that guesses numbers sees none of the graph's symbols, so it can set no condition on them.
Outputs Scope::try_guessing(std::optional<OnnxNode>& node, const std::vector<Value*>& inputs) {
  const NodeProto& proto = node->proto_;
  guessing_ = true;
  try {
    return try_row(node.emplace(*this, proto, vague(inputs, false)));
  } catch (const Error&) {
    // The guesses may not suit the fixed sizes of the data either.
    if (std::ranges::count(node->arguments_, 0) > 0) throw;
    return try_row(node.emplace(*this, proto, vague(inputs, true)));
  }
}

Outputs Scope::import_node(const NodeProto& proto, const std::vector<Value*>& inputs) {
  const NewNodes added(graph_);
  const size_t first_symbol = graph_.symbols().size();
  std::optional<OnnxNode> node(std::in_place, *this, proto, inputs);
  Outputs outputs;
  guessing_ = false;
  try {
    outputs = try_row(*node);
  } catch (const Guess&) {
    outputs = try_guessing(node, inputs);
  } catch (const Error&) {
    // Sizes made of symbols of either sign can grow too complex.
    if (!node->guessed_symbols_) throw;
    outputs = try_guessing(node, inputs);
  }
  if (guessing_ || node->guessed_symbols_) {
    added.abandon();
    return defer(*node, inputs, outputs, first_symbol);
  }
  added.fold(outputs);
  return outputs;
}

}  // namespace tercel::onnx
