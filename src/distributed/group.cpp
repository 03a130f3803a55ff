#include "distributed/group.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "core/errors.h"
#include "core/shape.h"

namespace burnish::distributed {

std::span<const int64_t> shard_of(std::span<const int64_t> samples, int64_t unit, const Group& replicas) {
  const int64_t units = ceil_div(std::ssize(samples), unit);
  const auto start_of = [&](int rank) {
    return std::min(ceil_div(units * rank, replicas.size()) * unit, std::ssize(samples));
  };
  return samples.first(start_of(replicas.rank() + 1)).subspan(start_of(replicas.rank()));
}

bool any(Group& group, bool mine) { return std::ranges::count(gather(group, static_cast<char>(mine)), char{1}) > 0; }

void sum(Group& group, std::vector<double>& values) {
  std::vector<double> all(values.size() * group.size());
  group.all_gather(values.data(), all.data(), values.size() * sizeof(double));
  std::ranges::fill(values, 0);
  for (size_t i = 0; i < all.size(); ++i) values[i % values.size()] += all[i];
}

void broadcast(Group& group, std::string& text) {
  text.resize(gather(group, text.size())[0]);
  group.broadcast(text.data(), text.size());
}

void broadcast(Group& group, std::vector<std::string>& texts) {
  texts.resize(gather(group, texts.size())[0]);
  for (std::string& text : texts) broadcast(group, text);
}

void on_first(Group& group, const std::function<void()>& work) {
  enum class Outcome : uint8_t { Done, Rejected, Failed };
  Outcome outcome = Outcome::Done;
  std::string message;
  std::exception_ptr thrown;
  try {
    if (group.is_first()) work();
  } catch (const std::exception& error) {
    outcome = dynamic_cast<const InputError*>(&error) != nullptr ? Outcome::Rejected : Outcome::Failed;
    message = error.what();
    thrown = std::current_exception();
  }
  outcome = gather(group, outcome)[0];
  if (outcome == Outcome::Done) return;
  broadcast(group, message);
  if (thrown) std::rethrow_exception(thrown);
  outcome == Outcome::Rejected ? reject("{}", message) : fail("{}", message);
}

void require_same(Group& group, const std::string& mine, std::string_view what) {
  std::string first = mine;
  broadcast(group, first);
  const std::vector<char> agrees = gather(group, static_cast<char>(first == mine));
  if (const auto other = std::ranges::find(agrees, char{0}); other != agrees.end()) {
    reject("replicas 0 and {} differ in {}; give every replica the same", other - agrees.begin(), what);
  }
}

void wait_until(const std::function<bool()>& is_done) {
  using namespace std::chrono_literals;
  constexpr int kSpins = 64;
  for (int spin = 0; spin < kSpins; ++spin) {
    if (is_done()) return;
  }
  const auto bedtime = std::chrono::steady_clock::now() + 200ms;
  while (!is_done()) {
    std::chrono::steady_clock::now() < bedtime ? std::this_thread::yield() : std::this_thread::sleep_for(50us);
  }
}

}  // namespace burnish::distributed
