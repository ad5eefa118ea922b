#include "ir/operator.h"
#include "runtime/backend.h"

namespace tercel {
namespace {

class ReferenceBackend final : public Backend {
 public:
  bool supports(const Node& node) const override { return node.op->reference != nullptr; }
  Kernel compile(const Node& node) const override { return {"reference", node.op->reference}; }
};

}  // namespace

const Backend& reference_backend() {
  static const ReferenceBackend backend;
  return backend;
}

}  // namespace tercel
