#pragma once

#include <map>

#include "backend/cuda/code.h"
#include "backend/cuda/services.h"

namespace burnish::cuda {

/// A GPU's generated kernels. Each is compiled at its first launch, together with all others that are waiting, since
/// starting the compiler costs as much as several kernels do.
class KernelCache {
 public:
  struct Entry {
    std::string name, source;
    void* handle = nullptr;
  };

  KernelCache(Services& services, Stream& stream) : services_(services), stream_(stream) {}

  /// The entry lives as long as the cache.
  Entry& add(const Code& code);

  /// For Stream::launch.
  void* handle_of(Entry& entry);

  /// Gives the path of a file that compiles by itself.
  static std::string keep_source_of(const Entry& entry);

 private:
  std::string file_of(const Entry& entry);
  bool load_from_disk(Entry& entry);
  void compile(const std::vector<Entry*>& entries);
  void* find_in(const std::string& image, const Entry& entry);

  Services& services_;
  Stream& stream_;
  std::map<std::string, Entry> entries_;
  std::vector<Entry*> waiting_;
  std::map<std::string, void*> images_;  // by digest
};

}  // namespace burnish::cuda
