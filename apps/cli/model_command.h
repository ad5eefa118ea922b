// What run, inspect, bench and verify have in common.
#pragma once

#include "command.h"
#include "output.h"
#include "tercel/tensor_files.h"

namespace tercel::cli {

struct ModelArguments {
  std::string model;
  InputSources inputs;
  Options engine;
  bool json = false;

  /// Adds MODEL, the engine's options and --json.
  void add_to(Command command);
  /// Adds --input and --shape.
  void add_inputs_to(Command command);
};

Record record_of(const TensorInfo& tensor);

/// `make` of each item.
template <class Item, class Make>
std::vector<Record> records_of(const std::vector<Item>& items, const Make& make) {
  std::vector<Record> records;
  records.reserve(items.size());
  for (const Item& item : items) records.push_back(make(item));
  return records;
}

}  // namespace tercel::cli
