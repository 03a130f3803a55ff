#pragma once

#include <future>
#include <vector>

namespace assay {

/// Calls `work(number)` on `count` threads, numbered from 1. Waits for all, and throws what one of them threw.
template <typename Work>
void run_workers(int count, const Work& work) {
  std::vector<std::future<void>> workers;
  for (int number = 1; number <= count; ++number) workers.push_back(std::async(std::launch::async, work, number));
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace assay
