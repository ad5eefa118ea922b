#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace tercel {

/// A one-line progress bar on standard error. It draws nothing unless that is a terminal.
class ProgressBar {
 public:
  enum class Unit { Items, Bytes };

  explicit ProgressBar(std::string label, Unit unit = Unit::Items);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  /// Ends the line.
  ~ProgressBar();

  void update(uint64_t done, uint64_t total);

 private:
  std::string label_;
  Unit unit_;
  bool visible_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point started_;
  std::chrono::steady_clock::time_point last_drawn_;
};

}  // namespace tercel
