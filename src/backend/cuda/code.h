#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace burnish::cuda {

/// Memory that is known only at launch.
struct Place {
  enum class Kind : uint8_t { Input, Output, Scratch, Constant, IndexFault, Nowhere };

  Kind kind = Kind::Nowhere;
  size_t position = 0;
  int64_t byte_offset = 0;

  Place operator+(int64_t bytes) const { return {kind, position, byte_offset + bytes}; }
};
inline Place input(size_t position) { return {Place::Kind::Input, position}; }
inline Place output(size_t position) { return {Place::Kind::Output, position}; }

/// The threads of a block, unless a kernel asks for others.
constexpr int kBlock = 256;

/// Kernels count elements in int. What is left over lets them count to the end of a block.
constexpr int64_t kMostElements = (int64_t{1} << 31) - (int64_t{1} << 24);

/// One launch of a generated kernel: its source, written over the prelude, and the values of its parameters.
/// Sizes are parameters, so that one compiled kernel serves every shape.
class Code {
 public:
  /// `kind` begins the kernel's name.
  explicit Code(std::string kind) : kind_(std::move(kind)) {}

  // Each of these declares a parameter.
  void reads(const std::string& name, std::string_view type, const Place& place);
  void writes(const std::string& name, std::string_view type, const Place& place);
  void number(const std::string& name, int64_t value);
  void bits(const std::string& name, uint64_t value);
  void real(const std::string& name, float value);
  void divisor(const std::string& name, int64_t value);
  void table(const std::string& name, const std::vector<Place>& places, size_t capacity);
  void table(const std::string& name, std::vector<int> numbers, size_t capacity);

  // These become part of the source.
  void fixed(const std::string& name, int64_t value);
  void alias(const std::string& name, std::string_view type);

  /// The text that takes the place of `$name` in the body.
  void snippet(const std::string& name, std::string text) { snippets_.emplace_back("$" + name, std::move(text)); }

  /// Sets the body, to be run by a thread for each `int i` below the count.
  Code& for_each(int64_t count, const std::string& body);
  Code& for_blocks(int64_t blocks, int threads, std::string body);

  const std::string& kind() const { return kind_; }
  std::string source(const std::string& name) const;

  /// A launch, but for its kernel. Each parameter starts at a word of its own.
  struct Launch {
    unsigned blocks = 0, threads = 0;
    std::vector<uint64_t> words;
    std::vector<size_t> starts;
    std::vector<std::pair<size_t, Place>> pointers;  // by word
  };
  const Launch& launch() const { return launch_; }

 private:
  void declare(const std::string& declaration, const void* value, size_t bytes);
  void declare_pointers(const std::string& declaration, const std::vector<Place>& places, size_t capacity);

  std::string kind_, parameters_, heading_, body_;
  std::vector<std::pair<std::string, std::string>> snippets_;
  Launch launch_;
};

}  // namespace burnish::cuda
