#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/builder.h"
#include "passes/pattern.h"

namespace tercel::passes {

/// A fusion: a pattern, a guard and a replacement.
struct Rule {
  std::string_view name;
  Pattern pattern;
  /// Why this match must be left alone, or null if it may be replaced.
  const char* (*guard)(const Match&) = nullptr;
  /// Builds the value that takes the place of the root's output.
  Value* (*replace)(Builder&, const Match&) = nullptr;
};

/// A guard's reason for a match that is no near miss, and is not reported.
inline constexpr const char* kUnrelated = "";

/// A pattern that matched and was not replaced.
struct NearMiss {
  std::string_view rule;
  std::string node;
  std::string reason;
};

/// Applies the rules until none applies, and returns the near misses that are left.
///
/// No rule needs to check what is checked here: that nothing outside a match reads a value inside
/// it, and that the replacement has the type and shape of what it replaces.
std::vector<NearMiss> rewrite(Graph& graph, std::span<const Rule> rules);

}  // namespace tercel::passes
