#include "backend/cuda/kernel_cache.h"

#include <utility>

#include "backend/cuda/disk_cache.h"
#include "backend/cuda/prelude.h"
#include "core/errors.h"

namespace burnish::cuda {

KernelCache::Entry& KernelCache::add(const Code& code) {
  static const std::string prelude_digest = digest_of(prelude());
  const std::string name = code.kind() + "_" + digest_of(prelude_digest + code.source("unnamed"));
  const auto [found, is_new] = entries_.try_emplace(name);
  if (is_new) {
    found->second = {name, code.source(name)};
    waiting_.push_back(&found->second);
  }
  return found->second;
}

void* KernelCache::handle_of(Entry& entry) {
  if (entry.handle != nullptr || load_from_disk(entry)) return entry.handle;
  std::vector<Entry*> batch{&entry};
  for (Entry* other : std::exchange(waiting_, {})) {
    if (other != &entry && other->handle == nullptr && !recall(file_of(*other))) batch.push_back(other);
  }
  try {
    compile(batch);
  } catch (const Error&) {
    if (batch.size() == 1) throw;
    compile({&entry});  // if the fault is another kernel's, its own launch will report it
  }
  return entry.handle;
}

std::string KernelCache::keep_source_of(const Entry& entry) {
  return keep_source(entry.name + ".cu", std::string(prelude()) + entry.source);
}

std::string KernelCache::file_of(const Entry& entry) {
  return fmt::format("{}.sm_{}.{}", entry.name, stream_.architecture(), services_.compiler());
}

bool KernelCache::load_from_disk(Entry& entry) {
  const auto image = recall(file_of(entry));
  if (image) entry.handle = find_in(*image, entry);
  return image.has_value();
}

void KernelCache::compile(const std::vector<Entry*>& entries) {
  std::string source(prelude());
  std::vector<std::string> files;
  for (const Entry* entry : entries) {
    source += entry->source;
    files.push_back(file_of(*entry));
  }
  const std::string image = services_.compile(source, stream_.architecture());
  for (Entry* entry : entries) entry->handle = find_in(image, *entry);
  remember(files, image);
}

void* KernelCache::find_in(const std::string& image, const Entry& entry) {
  void*& loaded = images_[digest_of(image)];
  if (loaded == nullptr) loaded = stream_.load(image);
  return stream_.find_kernel(loaded, entry.name);
}

}  // namespace burnish::cuda
