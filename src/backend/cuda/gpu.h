#pragma once

#include <map>
#include <mutex>

#include "backend/cuda/kernel_cache.h"
#include "backend/cuda/services.h"
#include "core/device.h"

namespace burnish::cuda {

/// Loads the module and the driver. Rejects with which of the two is missing.
Services& services();

/// Where a kernel may meet bad input: an index that is not within `length`, unless there is another complaint.
struct FaultSite {
  std::string origin;
  int64_t length = 0;
  std::string complaint;

  bool operator==(const FaultSite&) const = default;
};

class Gpu final : public Device {
 public:
  /// Rejects one that the machine does not have.
  static Gpu& numbered(int ordinal);

  std::string_view name() const override { return name_; }
  std::shared_ptr<void> allocate(size_t bytes) const override;
  std::shared_ptr<void> constant(const std::shared_ptr<void>& host, size_t bytes) const override;
  void upload(void* to, const void* from, size_t bytes) const override;
  void copy(void* to, const void* from, size_t bytes) const override;
  void download(void* to, const void* from, size_t bytes) const override;
  void synchronize() const override;
  void exclusively(const std::function<void()>& work) const override;
  std::function<void()> record(const std::function<void()>& work) const override;
  void all_reduce(const std::vector<Arrays>& replicas) const override;

  /// Hold it to use what follows.
  std::unique_lock<std::recursive_mutex> lock() const { return std::unique_lock(mutex_); }
  Stream& stream() const { return stream_; }
  KernelCache& kernels() const { return kernels_; }

  /// Where a kernel that meets bad input writes its site's number and then the value. The next wait rejects it.
  void* index_fault() const { return fault_.on_device; }
  int number_of(const FaultSite& site) const;

 private:
  explicit Gpu(int ordinal);
  void* take_block(size_t bytes) const;
  void wait(const std::function<void()>& waiting) const;

  std::string name_;
  Stream& stream_;
  MappedMemory fault_;
  mutable std::recursive_mutex mutex_;
  mutable KernelCache kernels_;
  mutable std::multimap<size_t, void*> spare_blocks_;
  mutable std::map<std::pair<const void*, size_t>, std::weak_ptr<void>> constants_;
  mutable std::vector<FaultSite> sites_;
};

}  // namespace burnish::cuda
