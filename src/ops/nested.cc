#include "ops/nested.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "ops/family.h"

namespace tercel::ops {
namespace {

using Tensors = std::vector<Tensor>;
using Run = Procedure::Run;
using Compile = Procedure::Compile;

constexpr size_t kKeptSpecializations = 8;

void infer_nested(Inference& node) {
  for (const auto& [type, sizes] : node.attributes().procedure("procedure").results) {
    Dims shape;
    for (const std::optional<Dim>& size : sizes) shape.push_back(size ? *size : node.unknown());
    node.output(type, shape);
  }
}

template <class T>
T only_element(const Tensor& tensor, std::string_view subject) {
  if (tensor.size() != 1) {
    fail(ErrorCode::InvalidArgument, "{} must have one element, got the shape {}", subject,
         to_string(tensor.shape()));
  }
  return convert(tensor, element_type_of<T>()).template values<T>()[0];
}

Tensor scalar_bool(bool value) {
  Tensor tensor(ElementType::Bool, {});
  tensor.values<bool>()[0] = value;
  return tensor;
}

Run compile_branch(Branch& branch, const Compile& compile) {
  if (Body* body = std::get_if<Body>(&branch)) return compile(std::move(body->graph));
  return [error = std::get<Error>(branch)](const Tensors&) -> Tensors { throw Error(error); };
}

/// One value of each trip of a loop.
class Stack {
 public:
  /// With no trips, a size that only a trip could tell is 0.
  explicit Stack(const Value& like) : type_(like.type) {
    for (const Dim& size : like.shape) shape_.push_back(size.constant().value_or(0));
  }

  void push(const Tensor& tensor) {
    if (count_++ == 0) shape_ = tensor.shape();
    if (tensor.shape() != shape_) {
      fail(ErrorCode::InvalidArgument, "an output of each trip has the shape {}, and then {}",
           to_string(shape_), to_string(tensor.shape()));
    }
    bytes_.insert(bytes_.end(), tensor.bytes().begin(), tensor.bytes().end());
  }

  Tensor stacked() const {
    Shape shape = shape_;
    shape.insert(shape.begin(), count_);
    return Tensor::copy_of(type_, shape, bytes_);
  }

 private:
  ElementType type_;
  Shape shape_;
  int64_t count_ = 0;
  std::vector<std::byte> bytes_;
};

struct Loop {
  // The node's inputs line up with the body's: the count of trips is where the trip's number goes.
  Tensors operator()(Tensors values) const {
    const auto trips = only_element<int64_t>(values[0], "the count of trips");
    std::vector<Stack> stacks = empty_stacks;
    for (int64_t trip = 0; trip < trips; ++trip) {
      const bool goes_on = only_element<bool>(values[1], "the condition");
      if (conditional && !goes_on) break;
      if (trip == kMaxTrips)
        fail(ErrorCode::Unsupported, "the loop has not ended after {} trips", kMaxTrips);
      values[0] = Tensor({}, std::vector{trip});
      values[1] = scalar_bool(goes_on);
      const Tensors outputs = body(values);
      std::copy_n(outputs.begin(), 1 + state_count, values.begin() + 1);
      for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push(outputs[1 + state_count + i]);
    }
    Tensors results;
    for (size_t i = 0; i < state_count; ++i) results.push_back(values[2 + i].clone());
    for (const Stack& stack : stacks) results.push_back(stack.stacked());
    return results;
  }

  bool conditional;
  size_t state_count;
  std::vector<Stack> empty_stacks;
  Run body;
};

class Specializer {
 public:
  Specializer(std::vector<bool> is_argument, std::function<Graph(const Specialization&)> build,
              Compile compile)
      : is_argument_(std::move(is_argument)),
        build_(std::move(build)),
        compile_(std::move(compile)) {}

  Tensors run(const Tensors& inputs) {
    std::string key;
    Tensors fed;
    for (size_t i = 0; i < inputs.size(); ++i) {
      key += to_string(inputs[i].shape());
      if (is_argument_[i]) {
        key.append(static_cast<const char*>(inputs[i].data()), inputs[i].bytes().size());
      } else {
        fed.push_back(inputs[i]);
      }
    }
    std::shared_ptr<const Run> compiled = find(key);
    if (!compiled) {
      compiled = std::make_shared<Run>(compile_(build_({inputs, is_argument_})));
      const std::scoped_lock lock(mutex_);
      kept_.emplace_front(std::move(key), compiled);
      if (kept_.size() > kKeptSpecializations) kept_.pop_back();
    }
    return (*compiled)(std::move(fed));
  }

 private:
  using Entry = std::pair<std::string, std::shared_ptr<const Run>>;

  std::shared_ptr<const Run> find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(kept_, key, &Entry::first);
    if (found == kept_.end()) return nullptr;
    kept_.splice(kept_.begin(), kept_, found);
    return found->second;
  }

  const std::vector<bool> is_argument_;
  const std::function<Graph(const Specialization&)> build_;
  const Compile compile_;
  std::mutex mutex_;
  std::list<Entry> kept_;  // The last used first.
};

}  // namespace

std::vector<Value*> add_nested(Builder& builder, std::vector<Value*> inputs, Procedure procedure) {
  return builder
      .add_node("Nested", std::move(inputs),
                {{"procedure", std::make_shared<const Procedure>(std::move(procedure))}})
      .outputs;
}

std::vector<Value*> add_if(Builder& builder, Value* condition, Branch taken, Branch otherwise,
                           Results results) {
  std::vector<Value*> inputs{condition};
  const auto capture = [&](const Branch& branch) {
    if (const Body* body = std::get_if<Body>(&branch))
      inputs.insert(inputs.end(), body->captures.begin(), body->captures.end());
    return std::ssize(inputs);
  };
  const ptrdiff_t middle = capture(taken);
  capture(otherwise);
  const auto branches =
      std::make_shared<std::pair<Branch, Branch>>(std::move(taken), std::move(otherwise));
  const auto prepare = [=](const Compile& compile) -> Run {
    return [middle, first = compile_branch(branches->first, compile),
            second = compile_branch(branches->second, compile)](const Tensors& values) {
      return only_element<bool>(values[0], "the condition")
                 ? first({values.begin() + 1, values.begin() + middle})
                 : second({values.begin() + middle, values.end()});
    };
  };
  return add_nested(builder, inputs, {"If", std::move(results), prepare});
}

std::vector<Value*> add_loop(Builder& builder, Value* trips, Value* condition,
                             const std::vector<Value*>& state, Body body, Results results) {
  if (!trips && !condition) fail(ErrorCode::InvalidArgument, "a loop needs a count or a condition");
  std::vector<Value*> inputs{
      trips ? trips : builder.integer(INT64_MAX),
      condition ? condition : builder.graph().add_constant(scalar_bool(true))};
  inputs.insert(inputs.end(), state.begin(), state.end());
  inputs.insert(inputs.end(), body.captures.begin(), body.captures.end());
  Loop loop{condition != nullptr, state.size()};
  for (size_t i = 1 + state.size(); i < body.graph.outputs().size(); ++i) {
    loop.empty_stacks.emplace_back(*body.graph.outputs()[i].value);
  }
  const auto prepare = [loop, graph = std::make_shared<Graph>(std::move(body.graph))](
                           const Compile& compile) -> Run {
    Loop compiled = loop;
    compiled.body = compile(std::move(*graph));
    return compiled;
  };
  return add_nested(builder, inputs, {"Loop", std::move(results), prepare});
}

Value* Specialization::add_input(Graph& graph, size_t index) const {
  const Tensor& tensor = inputs_[index];
  if (is_argument_[index]) return graph.add_constant(tensor.clone());
  return graph.add_input(std::to_string(index), tensor.type(),
                         Dims(tensor.shape().begin(), tensor.shape().end()));
}

std::vector<Value*> add_specialized(Builder& builder, std::string name,
                                    const std::vector<Value*>& inputs,
                                    std::vector<bool> is_argument, Results results,
                                    std::function<Graph(const Specialization&)> build) {
  const auto prepare = [is_argument = std::move(is_argument),
                        build = std::move(build)](const Compile& compile) -> Run {
    return [specializer = std::make_shared<Specializer>(is_argument, build, compile)](
               const Tensors& values) { return specializer->run(values); };
  };
  return add_nested(builder, inputs, {std::move(name), std::move(results), prepare});
}

std::vector<Operator> nested_family() {
  return {
      // It has no reference: the engine compiles the procedure's graphs as it does the model's.
      {.name = "Nested",
       .inputs = {"inputs*"},
       .attributes = {{"procedure", std::shared_ptr<const Procedure>()}},
       .infer = infer_nested,
       .makes_outputs = true},
  };
}

}  // namespace tercel::ops
