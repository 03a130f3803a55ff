#include "machine.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <fstream>
#include <list>
#include <map>

namespace simulator {
namespace {

constexpr size_t kPage = 4096;

// A device's address is the host's with these bits set, which makes the processor refuse it.
constexpr uintptr_t kDeviceBits = uintptr_t{0x5A} << 56;

struct Block {
  Memory kind;
  int device;
  size_t bytes;
  void* mapping;
  size_t mapped;
};

// Neither is ever destroyed, as a driver's state is not.
auto& blocks = *new std::map<uintptr_t, Block>;
auto& streams = *new std::list<CUstream_st>;

uintptr_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }
void* flipped(const void* address) { return std::bit_cast<void*>(number_of(address) ^ kDeviceBits); }

const Block* block_holding(const void* address, size_t bytes) {
  auto after = blocks.upper_bound(number_of(address));
  if (after == blocks.begin()) return nullptr;
  const auto& [start, block] = *--after;
  return number_of(address) + bytes <= start + block.bytes ? &block : nullptr;
}

}  // namespace

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void note(const char* event) {
  if (const std::string path = setting("BURNISH_SIMULATOR_LOG"); !path.empty())
    std::ofstream(path, std::ios::app) << event << '\n';
}

std::recursive_mutex& machine_mutex() {
  static auto& mutex = *new std::recursive_mutex;
  return mutex;
}

bool& is_poisoned() {
  static bool poisoned = false;
  return poisoned;
}

std::vector<int>& contexts() {
  thread_local std::vector<int> stack;
  return stack;
}

int current_device() {
  require(!contexts().empty(), "this thread has no current context");
  return contexts().back();
}

// A block ends at a page that cannot be touched.
void* allocate(Memory kind, size_t bytes) {
  const size_t aligned = (bytes + 255) / 256 * 256;
  const size_t usable = (aligned + kPage - 1) / kPage * kPage;
  void* mapping =
      mmap(nullptr, usable + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(bytes > 0 && mapping != MAP_FAILED, "cannot allocate " + std::to_string(bytes) + " bytes");
  auto* end = static_cast<std::byte*>(mapping) + usable;
  mprotect(end, kPage, PROT_NONE);
  if (kind == Memory::Device && !is_dry()) std::memset(mapping, 0xFF, usable);
  blocks[number_of(end - aligned)] = {kind, current_device(), bytes, mapping, usable + kPage};
  return kind == Memory::Device ? flipped(end - aligned) : end - aligned;
}

void release(const void* address) {
  const auto found = blocks.find(number_of(flipped(address)));
  require(found != blocks.end(), "what is freed was not allocated");
  finish_all_work();
  munmap(found->second.mapping, found->second.mapped);
  blocks.erase(found);
}

void* reach(int device, const void* address, size_t bytes) {
  const Block* block = block_holding(flipped(address), bytes);
  require(block != nullptr && block->kind != Memory::Pinned && block->device == device,
          std::to_string(bytes) + " bytes at an address are not within a block of device " + std::to_string(device));
  return flipped(address);
}

void* device_address_of(void* mapped) {
  const Block* block = block_holding(mapped, 1);
  require(block != nullptr && block->kind == Memory::Mapped, "this host memory is not mapped");
  return flipped(mapped);
}

bool is_pinned(const void* address, size_t bytes) {
  const Block* block = block_holding(address, bytes);
  return block != nullptr && block->kind != Memory::Device;
}

float rounded(float value, int bits) {
  if (bits >= 23 || !std::isfinite(value)) return value;
  const uint32_t unit = 1U << (23 - bits);
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + unit / 2) & ~(unit - 1));
}

Elements Elements::on(int device, const void* address, bool is_bfloat16, size_t count, size_t alignment) {
  return {reach_elements<char>(device, address, count * (is_bfloat16 ? 2 : 4), alignment), is_bfloat16};
}

float Elements::operator[](int64_t at) const {
  return is_bfloat16_ ? std::bit_cast<float>(uint32_t{static_cast<uint16_t*>(first_)[at]} << 16)
                      : static_cast<float*>(first_)[at];
}

void Elements::set(int64_t at, float value) const {
  if (is_bfloat16_) {
    static_cast<uint16_t*>(first_)[at] = std::bit_cast<uint32_t>(rounded(value, 7)) >> 16;
  } else {
    static_cast<float*>(first_)[at] = value;
  }
}

void* real_function(const std::string& library, const char* name) {
  void* loaded = dlopen(library.c_str(), RTLD_NOW);
  if (loaded == nullptr) loaded = dlopen((BURNISH_TOOLKIT_LIBRARIES "/" + library).c_str(), RTLD_NOW);
  require(loaded != nullptr, "the toolkit's " + library + " is missing");
  return dlsym(loaded, name);
}

void finish_all_work() {
  for (CUstream_st& stream : streams) stream.finish_until(stream.enqueued());
}

}  // namespace simulator

CUstream_st& CUstream_st::create() { return simulator::streams.emplace_back(simulator::current_device()); }

void CUstream_st::enqueue(simulator::Work work) {
  simulator::require(device == simulator::current_device(), "a stream is used in another device's context");
  capture ? capture->push_back(std::move(work)) : waiting.push_back(std::move(work));
}

void CUstream_st::finish_until(size_t count) {
  while (finished < count) {
    const simulator::Work work = std::move(waiting.front());
    waiting.pop_front();
    ++finished;
    try {
      work();
    } catch (...) {
      simulator::is_poisoned() = true;
      throw;
    }
  }
}
