#include "backend/cuda/code.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/errors.h"
#include "core/shape.h"

namespace burnish::cuda {
namespace {

int narrowed(const std::string& name, int64_t value) {
  if (value != static_cast<int>(value)) fail("the kernel parameter {} cannot hold {}", name, value);
  return static_cast<int>(value);
}

}  // namespace

void Code::declare(const std::string& declaration, const void* value, size_t bytes) {
  parameters_ += (parameters_.empty() ? "\n    " : ",\n    ") + declaration;
  launch_.starts.push_back(launch_.words.size());
  launch_.words.resize(launch_.words.size() + (bytes + 7) / 8);
  if (value != nullptr) std::memcpy(&launch_.words[launch_.starts.back()], value, bytes);
}

void Code::declare_pointers(const std::string& declaration, const std::vector<Place>& places, size_t capacity) {
  declare(declaration, nullptr, capacity * sizeof(void*));
  for (size_t i = 0; i < places.size(); ++i) launch_.pointers.emplace_back(launch_.starts.back() + i, places[i]);
}

void Code::reads(const std::string& name, std::string_view type, const Place& place) {
  declare_pointers(fmt::format("const {}* {}", type, name), {place}, 1);
}

void Code::writes(const std::string& name, std::string_view type, const Place& place) {
  declare_pointers(fmt::format("{}* {}", type, name), {place}, 1);
}

void Code::number(const std::string& name, int64_t value) {
  const int narrow = narrowed(name, value);
  declare("int " + name, &narrow, sizeof narrow);
}

void Code::bits(const std::string& name, uint64_t value) { declare("u64 " + name, &value, sizeof value); }
void Code::real(const std::string& name, float value) { declare("float " + name, &value, sizeof value); }

// Granlund and Montgomery's method. The sum in the kernel cannot overflow, since the dividend is below 2^31.
void Code::divisor(const std::string& name, int64_t value) {
  const uint64_t by = std::max(narrowed(name, value), 1);
  const auto shift = static_cast<uint32_t>(std::bit_width(by - 1));
  const auto multiplier = static_cast<uint32_t>((((uint64_t{1} << shift) - by) << 32) / by + 1);
  const std::array<uint32_t, 3> fields{static_cast<uint32_t>(value), multiplier, shift};
  declare("Divisor " + name, fields.data(), sizeof fields);
}

void Code::table(const std::string& name, const std::vector<Place>& places, size_t capacity) {
  declare_pointers(fmt::format("const Table<void*, {}> {}", capacity, name), places, capacity);
}

void Code::table(const std::string& name, std::vector<int> numbers, size_t capacity) {
  numbers.resize(capacity);
  declare(fmt::format("const Table<int, {}> {}", capacity, name), numbers.data(), capacity * sizeof(int));
}

void Code::fixed(const std::string& name, int64_t value) {
  heading_ += fmt::format("  constexpr int {} = {};\n", name, narrowed(name, value));
}

void Code::alias(const std::string& name, std::string_view type) {
  heading_ += fmt::format("  typedef {} {};\n", type, name);
}

Code& Code::for_each(int64_t count, const std::string& body) {
  number("thread_count", count);
  return for_blocks(ceil_div(count, kBlock), kBlock,
                    "  const int i = thread_number();\n  if (i >= thread_count) return;\n" + body);
}

Code& Code::for_blocks(int64_t blocks, int threads, std::string body) {
  launch_.blocks = narrowed("blocks", blocks);
  launch_.threads = threads;
  body_ = std::move(body);
  return *this;
}

std::string Code::source(const std::string& name) const {
  std::string body = body_;
  for (const auto& [mark, text] : snippets_) {
    for (size_t at = body.find(mark); at != std::string::npos; at = body.find(mark, at + text.size())) {
      body.replace(at, mark.size(), text);
    }
  }
  return fmt::format("\nextern \"C\" __global__ void __launch_bounds__({}) {}({}) {{\n{}{}\n}}\n",
                     std::max<unsigned>(launch_.threads, kBlock), name, parameters_, heading_, body);
}

}  // namespace burnish::cuda
