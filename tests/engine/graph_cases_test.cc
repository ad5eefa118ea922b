// Replays each graph of tests/data/graphs on every instruction set, with one and several threads,
// with the passes on and off, against the reference back end.
//
// A file holds cases. Each starts with "# name", and has a graph in the text form and then lines of
//   run n=3 m=5          sizes to run it at (without any, it runs once)
//   feed x: ... = {...}  an input that is not random, written like a constant
//   expect y: ... = {...}  what the reference must give, from an outside source
//   fuses to A B C       the operators that the passes leave, with chains written out
//   chains to A B C      the same, with each chain as one Elementwise
//   uses no reference    every node has a tuned kernel
//   misses because ...   a reason that the passes must give for a fusion not made
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "engine/harness.h"
#include "ir/operator.h"
#include "ops/chain.h"
#include "passes/optimize.h"

namespace tercel::test {
namespace {

struct Case {
  std::string name;
  std::string graph;
  std::multimap<std::string, std::string> directives;

  std::vector<std::string> all(const std::string& directive) const {
    std::vector<std::string> texts;
    for (auto [entry, end] = directives.equal_range(directive); entry != end; ++entry)
      texts.push_back(entry->second);
    return texts;
  }

  Inputs tensors(const std::string& directive) const {
    Inputs result;
    for (const std::string& text : all(directive)) {
      const std::string tensor = text.substr(0, text.find(':'));
      result[tensor] = *parse(("constant " + text).append("\noutput ").append(tensor))
                            .outputs()[0]
                            .value->constant;
    }
    return result;
  }
};

void PrintTo(const Case& tested, std::ostream* out) { *out << tested.name; }

std::vector<Case> read_cases() {
  std::vector<Case> cases;
  for (const auto& file : std::filesystem::directory_iterator(TERCEL_TEST_DATA "/graphs")) {
    std::ifstream stream(file.path());
    for (std::string line; std::getline(stream, line);) {
      if (line.starts_with("# "))
        cases.push_back({file.path().stem().string() + " " + line.substr(2)});
      if (line.starts_with('#') || line.starts_with("//") || line.empty()) continue;
      for (const std::string directive : {"run ", "feed ", "expect ", "fuses to ", "chains to ",
                                          "uses no reference", "misses because "}) {
        if (!line.starts_with(directive)) continue;
        cases.back().directives.emplace(directive, line.substr(directive.size()));
        line.clear();
      }
      cases.back().graph += line + "\n";
    }
  }
  return cases;
}

Sizes sizes_of(const std::string& text) {
  Sizes sizes;
  std::istringstream stream(text);
  for (std::string symbol; std::getline(stream >> std::ws, symbol, '=');) stream >> sizes[symbol];
  return sizes;
}

class GraphCase : public testing::TestWithParam<Case> {
 protected:
  static void check_fusions() {
    Graph graph = parse(GetParam().graph);
    std::vector<std::string> reasons;
    for (const auto& miss : passes::optimize(graph)) reasons.push_back(miss.reason);
    std::string left;
    std::string chained;
    const auto list = [](std::string& names, const Operator* op) {
      names.append(names.empty() ? "" : " ").append(op->name);
    };
    for (const Node& node : graph.nodes()) {
      list(chained, node.op);
      const std::vector<ops::Link> links = ops::links_of(node);
      if (links.empty()) list(left, node.op);
      for (const ops::Link& link : links) list(left, link.op);
    }
    for (const std::string& expected : GetParam().all("chains to ")) EXPECT_EQ(chained, expected);
    for (const std::string& expected : GetParam().all("fuses to "))
      EXPECT_EQ(left, expected == "nothing" ? "" : expected);
    EXPECT_THAT(reasons, testing::IsSupersetOf(GetParam().all("misses because ")));
  }

  static void check_kernels() {
    if (GetParam().all("uses no reference").empty()) return;
    const auto program = compile(parse(GetParam().graph), {&cpu::instruction_sets()[0], 1, true});
    for (const Program::Step& step : program->steps)
      EXPECT_NE(step.kernel.name, "reference") << step.description;
  }

  static void check_run(const std::string& sizes) {
    SCOPED_TRACE(sizes);
    const Case& tested = GetParam();
    Inputs inputs = tested.tensors("feed ");
    inputs.merge(random_inputs(parse(tested.graph), sizes_of(sizes)));
    const auto reference = compile(parse(tested.graph), {});
    const std::vector<Tensor> expected = run(reference, inputs);
    for (const auto& [name, tensor] : tested.tensors("expect ")) {
      const Tensor& actual =
          expected.at(std::ranges::find(reference->outputs, name, &TensorInfo::name) -
                      reference->outputs.begin());
      EXPECT_LT(relative_error(actual, tensor), 2e-5)
          << name << testing::PrintToString(elements_of(actual));
    }
    for (const cpu::InstructionSet& set : cpu::instruction_sets()) {
      for (const bool passes : {false, true}) {
        const auto alone = run(compile(parse(tested.graph), {&set, 1, passes}), inputs);
        const auto shared = run(compile(parse(tested.graph), {&set, 5, passes}), inputs);
        for (size_t i = 0; i < expected.size(); ++i) {
          EXPECT_LT(relative_error(alone[i], expected[i]), 1e-5)
              << set.name << ", passes " << passes << ", output " << i;
          EXPECT_TRUE(same_bits(alone[i], shared[i]))
              << set.name << ", passes " << passes << ", output " << i;
        }
      }
    }
  }
};

TEST_P(GraphCase, Holds) {
  check_fusions();
  check_kernels();
  if (GetParam().all("run ").empty()) check_run("");
  for (const std::string& sizes : GetParam().all("run ")) check_run(sizes);
}

INSTANTIATE_TEST_SUITE_P(All, GraphCase, testing::ValuesIn(read_cases()), [](const auto& tested) {
  std::string name = tested.param.name;
  std::ranges::replace_if(name, [](unsigned char c) { return !std::isalnum(c); }, '_');
  return name;
});

}  // namespace
}  // namespace tercel::test
