#include "runtime/device_call.h"

#include <algorithm>

#include "core/device.h"
#include "core/memory.h"
#include "runtime/transfer.h"

namespace burnish::runtime {
namespace {

constexpr size_t kKeptRecordings = 8;

// A copy between the host and a device takes microseconds however small it is, so arrays up to this size share one.
constexpr size_t kPackedBytes = size_t{32} << 10;

// Places in the arena for those of some arrays that a device cannot use where they are.
class Staging {
 public:
  Staging(const Device& device, const Arrays& arrays, size_t start, const std::vector<int>& placed_elsewhere = {})
      : device_(device), arrays_(arrays), start_(start), end_(start), places_(arrays.size()) {
    for (const bool packs : {true, false}) {
      for (size_t i = 0; i < arrays.size(); ++i) {
        if (is_usable(arrays[i]) || (i < placed_elsewhere.size() && placed_elsewhere[i] >= 0)) continue;
        if ((arrays[i].device() == nullptr && arrays[i].bytes() <= kPackedBytes) != packs) continue;
        (packs ? packed_ : apart_).push_back(i);
        places_[i] = end_;
        end_ += round_up(static_cast<int64_t>(arrays[i].bytes()), kAlignment);
      }
      if (packs) packed_bytes_ = end_ - start_;
    }
  }

  size_t end() const { return end_; }
  void* address(size_t i, std::byte* arena) const {
    return places_[i] ? arena + *places_[i] : arrays_[i].storage().get();
  }
  Array staged(size_t i, std::byte* arena) const {
    return {arrays_[i].type(), std::shared_ptr<void>(std::shared_ptr<void>(), address(i, arena)), &device_};
  }
  bool holds(size_t i) const { return places_[i].has_value(); }

  void fill(std::byte* arena) const {
    for (const size_t i : apart_) transfer(staged(i, arena), arrays_[i]);
    if (packed_bytes_ == 0) return;
    std::vector<std::byte> block(packed_bytes_);
    for (const size_t i : packed_)
      std::copy_n(arrays_[i].data(), arrays_[i].bytes(), block.data() + (*places_[i] - start_));
    device_.upload(arena + start_, block.data(), block.size());
  }

  void empty(std::byte* arena) const {
    for (const size_t i : apart_) transfer(arrays_[i], staged(i, arena));
    if (packed_.empty()) return;
    std::vector<std::byte> block(packed_bytes_);
    device_.download(block.data(), arena + start_, block.size());
    for (const size_t i : packed_)
      std::copy_n(block.data() + (*places_[i] - start_), arrays_[i].bytes(), arrays_[i].data());
  }

 private:
  bool is_usable(const Array& array) const {
    return array.device() == &device_ &&
           reinterpret_cast<uintptr_t>(array.storage().get()) % backend::alignment_of(array.bytes()) == 0;
  }

  const Device& device_;
  const Arrays& arrays_;
  size_t start_, end_, packed_bytes_ = 0;
  std::vector<std::optional<size_t>> places_;
  std::vector<size_t> packed_, apart_;
};

}  // namespace

void Recordings::run(const Device& device, const std::vector<void*>& addresses, const std::function<void()>& work) {
  const auto found = std::ranges::find(entries_, addresses, &Entry::addresses);
  if (found == entries_.end()) {
    work();
    entries_.push_front({addresses, {}});
    if (entries_.size() > kKeptRecordings) entries_.pop_back();
    return;
  }
  entries_.splice(entries_.begin(), entries_, found);
  if (!found->replay) found->replay = device.record(work);
  found->replay();
}

void DeviceCall::operator()(const Arrays& inputs, const Arrays& outputs, ArenaPool& arenas) const {
  const Staging arriving(device, inputs, plan.arena_bytes);
  const Staging leaving(device, outputs, arriving.end(), overwrites);
  const auto overwritten = [&](size_t output) { return output < overwrites.size() ? overwrites[output] : -1; };
  device.exclusively([&] {
    // The next borrower's work is queued behind this call's, so the arena can go back before it has run.
    const ArenaPool::Loan loan(arenas, leaving.end() + 1);
    auto* arena = static_cast<std::byte*>(loan.data());
    std::vector<void*> addresses;
    addresses.reserve(inputs.size() + outputs.size() + 1);
    for (size_t i = 0; i < inputs.size(); ++i) addresses.push_back(arriving.address(i, arena));
    for (size_t i = 0; i < outputs.size(); ++i) {
      addresses.push_back(overwritten(i) >= 0 ? addresses[overwritten(i)] : leaving.address(i, arena));
    }
    addresses.push_back(arena);
    arriving.fill(arena);
    launch(addresses, inputs.size());
    leaving.empty(arena);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const int input = overwritten(i);
      if (input >= 0 && arriving.holds(input)) transfer(outputs[i], arriving.staged(input, arena));
    }
  });
}

// Guards come first in a plan, so nearly all of it follows the last launch that needs the host.
void DeviceCall::launch(const std::vector<void*>& addresses, size_t inputs) const {
  const std::span<const compile::Launch> launches = plan.launches;
  size_t first_recorded = launches.size();
  while (!hook && first_recorded > 0 && launches[first_recorded - 1].kernel->is_recordable()) --first_recorded;
  const auto run = [&](std::span<const compile::Launch> part) {
    plan.run_part(part, addresses.data(), addresses.data() + inputs, addresses.back(), hook);
  };
  run(launches.first(first_recorded));
  if (first_recorded < launches.size())
    recordings.run(device, addresses, [&] { run(launches.subspan(first_recorded)); });
}

}  // namespace burnish::runtime
