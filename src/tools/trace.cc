#include "tools/trace.h"

#include <nlohmann/json.hpp>

namespace tercel::tools {

std::string chrome_trace(const Benchmark& benchmark) {
  using nlohmann::json;
  constexpr double kMicroseconds = 1e6;
  json events = json::array();
  for (const Benchmark::Node& node : benchmark.nodes) {
    events.push_back({{"name", node.description},
                      {"cat", node.cost.op},
                      {"ph", "X"},
                      {"ts", node.start * kMicroseconds},
                      {"dur", (node.end - node.start) * kMicroseconds},
                      {"pid", 1},
                      {"tid", 1},
                      {"args",
                       {{"kernel", node.cost.kernel},
                        {"shapes", node.shapes},
                        {"operations", node.cost.operations}}}});
  }
  return json{{"traceEvents", events}}.dump(-1, ' ', true, json::error_handler_t::replace) + '\n';
}

}  // namespace tercel::tools
