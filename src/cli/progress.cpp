#include "cli/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>

#include "cli/terminal.h"
#include "usage/colour.h"

namespace burnish::cli {
namespace {

using namespace std::chrono_literals;

int64_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(const TrainPlan& plan)
    : steps_(plan.steps),
      epochs_(plan.epochs),
      steps_per_epoch_((plan.samples + plan.samples_per_step - 1) / plan.samples_per_step),
      is_terminal_(usage::is_terminal(stderr)) {}

void Progress::advance(const StepReport& report) {
  recent_.loss += report.loss * static_cast<double>(report.samples);
  recent_.seconds += report.seconds;
  recent_.samples += report.samples;
  ++recent_.steps;
  // Epochs get a line each, unless there are so many that the lines would flood a log.
  const bool ends_epoch = report.step % steps_per_epoch_ == 0 && epochs_ > 0 && epochs_ <= 100;
  if (report.step == steps_ || ends_epoch || Clock::now() - last_shown_ >= (is_terminal_ ? 200ms : 10s)) show(report);
}

void Progress::show(const StepReport& report) {
  const auto samples = static_cast<double>(recent_.samples);
  const double seconds_left =
      recent_.seconds / static_cast<double>(recent_.steps) * static_cast<double>(steps_ - report.step);
  const std::string figures = fmt::format("loss {}  {} samples/s", loss_text(recent_.loss / samples),
                                          count_text(std::llround(samples / recent_.seconds)));
  const bool knows_end = steps_ > 0;
  std::string line = knows_end ? fmt::format("epoch {}/{}  step {}/{}  {}  {} left", report.epoch, epochs_, report.step,
                                             steps_, figures, duration_text(seconds_left))
                               : fmt::format("epoch {}  step {}  {}", report.epoch, report.step, figures);
  recent_ = {};
  last_shown_ = Clock::now();
  if (!is_terminal_) return cli::show(stderr, line + "\n");

  constexpr int64_t kRoomForText = 74;
  const int64_t columns = terminal_width();
  if (const int64_t width = std::min<int64_t>(columns - kRoomForText, 30); width > 0 && knows_end) {
    const int64_t filled = width * report.step / steps_;
    line = fmt::format("[{}{}] {}", std::string(filled, '#'), std::string(width - filled, '.'), line);
  }
  // A line that wraps could not be redrawn.
  std::fputs(fmt::format("\r{:<{}}", line.substr(0, columns - 1), columns - 1).c_str(), stderr);
  line_is_open_ = true;
}

void Progress::end_line() {
  if (line_is_open_) std::fputc('\n', stderr);
  line_is_open_ = false;
}

}  // namespace burnish::cli
