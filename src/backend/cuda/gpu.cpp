#include "backend/cuda/gpu.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/errors.h"
#include "graph/indexing.h"

namespace burnish::cuda {
namespace {

// Eight sizes to each power of two, so that a spare block often fits and at most an eighth is wasted.
size_t block_size(size_t bytes) {
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 8, 256);
  return (std::max<size_t>(bytes, 1) + step - 1) / step * step;
}

}  // namespace

Gpu& Gpu::numbered(int ordinal) {
  const int count = services().device_count();
  if (count == 0)
    reject("the CUDA driver finds no device; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the device cpu");
  if (ordinal >= count) reject("there is no device cuda:{}; the last is cuda:{}", ordinal, count - 1);
  static std::mutex mutex;
  static auto& gpus = *new std::map<int, Gpu*>;  // never destroyed, since arrays may outlive any static object
  const std::scoped_lock lock(mutex);
  if (gpus[ordinal] == nullptr) gpus[ordinal] = new Gpu(ordinal);
  return *gpus[ordinal];
}

Gpu::Gpu(int ordinal)
    : name_(fmt::format("cuda:{}", ordinal)),
      stream_(services().open(ordinal)),
      fault_(stream_.allocate_mapped(2 * sizeof(int64_t))),
      kernels_(services(), stream_) {
  std::fill_n(static_cast<int64_t*>(fault_.on_host), 2, 0);
}

void* Gpu::take_block(size_t bytes) const {
  if (const auto spare = spare_blocks_.find(bytes); spare != spare_blocks_.end())
    return spare_blocks_.extract(spare).mapped();
  if (void* block = stream_.allocate(bytes)) return block;
  stream_.synchronize();
  for (const auto& [size, block] : std::exchange(spare_blocks_, {})) stream_.release(block);
  if (void* block = stream_.allocate(bytes)) return block;
  fail("out of memory on {}: a block of {:.1f} MB was needed; try a smaller batch", name_,
       static_cast<double>(bytes) / 1e6);
}

// All work is on one stream, so a block's next user cannot overtake its last.
std::shared_ptr<void> Gpu::allocate(size_t bytes) const {
  const auto held = lock();
  const size_t size = block_size(bytes);
  return {take_block(size), [this, size](void* block) {
            const auto held_again = lock();
            spare_blocks_.emplace(size, block);
          }};
}

std::shared_ptr<void> Gpu::constant(const std::shared_ptr<void>& host, size_t bytes) const {
  const auto held = lock();
  const std::pair<const void*, size_t> key(host.get(), bytes);
  if (auto known = constants_[key].lock()) return known;
  const std::shared_ptr<void> block = allocate(bytes);
  upload(block.get(), host.get(), bytes);
  // It holds the host's array, so that no other can take that address meanwhile.
  std::shared_ptr<void> shared(block.get(), [this, key, host = host, block = block](void*) mutable {
    {
      const auto held_again = lock();
      if (constants_[key].expired()) constants_.erase(key);
    }
    block.reset();
    host.reset();
  });
  constants_[key] = shared;
  return shared;
}

void Gpu::upload(void* to, const void* from, size_t bytes) const {
  const auto held = lock();
  stream_.upload(to, from, bytes);
}

void Gpu::copy(void* to, const void* from, size_t bytes) const {
  const auto held = lock();
  if (to != from && bytes > 0) stream_.copy(to, from, bytes);
}

void Gpu::download(void* to, const void* from, size_t bytes) const {
  wait([&] { bytes > 0 ? stream_.download(to, from, bytes) : stream_.synchronize(); });
}

void Gpu::synchronize() const {
  wait([&] { stream_.synchronize(); });
}

void Gpu::wait(const std::function<void()>& waiting) const {
  const auto held = lock();
  try {
    waiting();
  } catch (const Error& error) {
    fail("{} failed: {}. Run with BURNISH_VERBOSE=1 to find the kernel", name_, error.what());
  }
  auto* fault = static_cast<volatile int64_t*>(fault_.on_host);
  const int64_t site = fault[0];
  if (site == 0) return;
  fault[0] = 0;
  const auto& [origin, length, complaint] = sites_.at(site - 1);
  const int64_t value = fault[1];
  try {
    if (!complaint.empty()) reject("{}", fmt::format(fmt::runtime(complaint), value));
    ir::checked_index(value, length);
  } catch (...) {
    ir::rethrow_at(origin);
  }
}

int Gpu::number_of(const FaultSite& site) const {
  const auto position = std::ranges::find(sites_, site) - sites_.begin();
  if (position == std::ssize(sites_)) sites_.push_back(site);
  return static_cast<int>(position + 1);
}

void Gpu::exclusively(const std::function<void()>& work) const {
  const auto held = lock();
  work();
}

std::function<void()> Gpu::record(const std::function<void()>& work) const {
  const auto held = lock();
  return stream_.record(work);
}

void Gpu::all_reduce(const std::vector<Arrays>& replicas) const {
  std::map<std::string_view, const Arrays*> by_name;  // so that any two callers take the locks in one order
  for (const Arrays& arrays : replicas) {
    const Device* device = arrays.empty() ? nullptr : arrays[0].device();
    if (device == nullptr || types_of(arrays) != types_of(replicas[0]) ||
        std::ranges::any_of(arrays, [&](const Array& array) { return array.device() != device; }) ||
        !by_name.emplace(device->name(), &arrays).second) {
      fail("an all-reduce needs arrays of the same types on each of several GPUs");
    }
  }
  std::vector<Summand> summands;
  for (const Array& array : replicas[0]) {
    if (array.dtype() != DType::Float32 && array.dtype() != DType::Float64) fail("cannot all-reduce {}", array.dtype());
    summands.push_back({{}, static_cast<size_t>(array.size()), array.dtype() == DType::Float64});
  }
  std::vector<std::unique_lock<std::recursive_mutex>> locks;
  std::vector<Stream*> streams;
  for (const auto& [name, arrays] : by_name) {
    const auto& gpu = dynamic_cast<const Gpu&>(*arrays->front().device());
    locks.push_back(gpu.lock());
    streams.push_back(&gpu.stream_);
    for (size_t i = 0; i < summands.size(); ++i) summands[i].pointers.push_back((*arrays)[i].storage().get());
  }
  services().all_reduce(streams, summands);
}

}  // namespace burnish::cuda
