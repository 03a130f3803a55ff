#include "cli/download_bar.h"

#include <chrono>
#include <cstdlib>
#include <utility>

#include "burnish/hub.h"
#include "cli/terminal.h"
#include "usage/colour.h"

namespace burnish::cli {
namespace {

class DownloadBar {
 public:
  DownloadBar() = default;
  DownloadBar(const DownloadBar&) = delete;
  DownloadBar& operator=(const DownloadBar&) = delete;
  ~DownloadBar() { erase(); }

  void advance(const DownloadProgress& progress) {
    constexpr int64_t kWidth = 20;
    constexpr size_t kLongestName = 32;
    if (progress.is_done) {
      erase();
      return show(stderr, fmt::format("downloaded {} ({})\n", progress.file, bytes_text(progress.bytes)));
    }
    const auto now = std::chrono::steady_clock::now();
    if (!is_terminal_ || progress.total == 0 || now - last_shown_ < std::chrono::milliseconds(200)) return;
    last_shown_ = now;
    erase();
    const int64_t filled = kWidth * progress.bytes / progress.total;
    show(stderr,
         fmt::format("[{}{}] {} of {}  {}", std::string(filled, '#'), std::string(kWidth - filled, '.'),
                     bytes_text(progress.bytes), bytes_text(progress.total), progress.file.substr(0, kLongestName)));
    is_drawn_ = true;
  }

 private:
  void erase() {
    if (std::exchange(is_drawn_, false)) std::fputs(fmt::format("\r{:79}\r", "").c_str(), stderr);
  }

  bool is_terminal_ = usage::is_terminal(stderr);
  bool is_drawn_ = false;
  std::chrono::steady_clock::time_point last_shown_;
};

}  // namespace

std::string fetch_with_progress(const std::string& name) {
  DownloadBar bar;
  FetchOptions options{.on_note = print_note};
  const char* quiet = std::getenv("HF_HUB_DISABLE_PROGRESS_BARS");
  if (quiet == nullptr || std::string_view("1tTyY").find(*quiet) == std::string_view::npos)
    options.on_progress = std::bind_front(&DownloadBar::advance, &bar);
  return fetch_model(name, options);
}

}  // namespace burnish::cli
