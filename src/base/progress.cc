#include "tercel/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace tercel {
namespace {

using Clock = std::chrono::steady_clock;
constexpr size_t kBarWidth = 20;
constexpr auto kRedrawInterval = std::chrono::milliseconds(100);

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(std::string label, Unit unit)
    : label_(std::move(label)),
      unit_(unit),
      visible_(isatty(STDERR_FILENO) != 0),
      started_(Clock::now()),
      last_drawn_(started_) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::fputc('\n', stderr);
}

void ProgressBar::update(uint64_t done, uint64_t total) {
  const auto now = Clock::now();
  const bool finishing = drawn_ && done == total;
  if (!visible_ || total == 0 || (now - last_drawn_ < kRedrawInterval && !finishing)) return;
  last_drawn_ = now;
  drawn_ = true;

  const double share = std::min(1.0, static_cast<double>(done) / static_cast<double>(total));
  std::string line = fmt::format(
      "{} [{:{}}] ", label_, std::string(static_cast<size_t>(share * kBarWidth), '='), kBarWidth);
  line += unit_ == Unit::Bytes ? fmt::format("{:.1f}/{:.1f} MB", done / 1e6, total / 1e6)
                               : fmt::format("{}/{}", done, total);
  if (done > 0 && done < total) {
    const auto left = static_cast<int64_t>(std::chrono::duration<double>(now - started_).count() *
                                           (1 - share) / share);
    line += fmt::format(", {}:{:02} left", left / 60, left % 60);
  }
  // A line that wraps cannot be redrawn, so the start of the label gives way.
  const size_t excess = line.size() - std::min(line.size(), terminal_width() - 1);
  std::fputs(fmt::format("\r{}\x1b[K", line.substr(excess)).c_str(), stderr);
}

}  // namespace tercel
