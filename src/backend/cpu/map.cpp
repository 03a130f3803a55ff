#include <array>

#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/functions.h"
#include "backend/fused_ops.h"
#include "backend/threads.h"
#include "graph/functions.h"

namespace burnish::cpu {
namespace {

// The program runs an instruction at a time over blocks of this many elements, which stay in the first-level cache.
constexpr int64_t kBlock = 512;

// Reads any stretch of an operand, in the result's order, as floats.
class Loader {
 public:
  explicit Loader(const OperandSpec& spec) : dtype_(spec.dtype) {
    std::vector<Layout> merged{spec.layout};
    coalesce(merged);
    rows_ = merged[0];
    length_ = rows_.shape.back();
    step_ = rows_.strides.back();
    rows_.shape.pop_back();
    rows_.strides.pop_back();
  }

  bool is_uniform() const { return rows_.shape.empty() && step_ == 0; }

  // The stretch itself where it can be used as it lies, else `buffer` filled with it.
  const float* load(const void* data, int64_t begin, int64_t count, float* buffer) const {
    if (dtype_ == DType::Float32 && step_ == 1 && count % simd::kMostLanes == 0) {
      if (rows_.shape.empty()) return static_cast<const float*>(data) + begin;
      if (begin % length_ + count <= length_) {
        return static_cast<const float*>(data) + rows_.locate(begin / length_) + begin % length_;
      }
    }
    if (dtype_ == DType::Float32) {
      gather(begin, count, buffer, [&](int64_t at) { return static_cast<const float*>(data)[at]; });
    } else if (dtype_ == DType::Bool || dtype_ == DType::UInt8) {
      gather(begin, count, buffer, [&](int64_t at) { return static_cast<const uint8_t*>(data)[at]; });
    } else if (dtype_ == DType::Int8) {
      gather(begin, count, buffer, [&](int64_t at) { return static_cast<const int8_t*>(data)[at]; });
    } else {
      const Array elements = Array::borrow({dtype_, {}}, data);
      gather(begin, count, buffer, [&](int64_t at) { return elements.get<double>(at); });
    }
    // Stale bytes past the end could be denormals, which are slow.
    std::fill(buffer + count, buffer + round_up(count, simd::kMostLanes), 0.0F);
    return buffer;
  }

 private:
  template <class Read>
  void gather(int64_t begin, int64_t count, float* __restrict to, const Read& read) const {
    for (int64_t row = begin / length_, column = begin % length_; count > 0; ++row, column = 0) {
      const int64_t first = rows_.locate(row) + column * step_;
      const int64_t taken = std::min(count, length_ - column);
      if (step_ == 0) {
        std::fill_n(to, taken, static_cast<float>(read(first)));
      } else if (step_ == 1) {
        for (int64_t i = 0; i < taken; ++i) to[i] = static_cast<float>(read(first + i));
      } else {
        for (int64_t i = 0; i < taken; ++i) to[i] = static_cast<float>(read(first + i * step_));
      }
      to += taken;
      count -= taken;
    }
  }

  DType dtype_;
  Layout rows_;
  int64_t length_, step_;
};

// Read in the result's order, a transposed operand would cost a cache line for each element.
bool is_worth_copying(const OperandSpec& spec) {
  std::vector<Layout> merged{spec.layout};
  coalesce(merged);
  const Axes& strides = merged[0].strides;
  return spec.dtype == DType::Float32 && element_count(spec.layout.shape) >= 8 * kBlock && strides.back() >= 8 &&
         std::ranges::count(strides, 1) == 1 && std::ranges::count(strides, 0) == 0;
}

struct Instruction {
  simd::BlockFunction vector = nullptr;
  double (*scalar)(const double*) = nullptr;
  std::array<size_t, 4> sources{};
  size_t slot = 0;

  void run(const float* const* values, float* result, int64_t count) const {
    const float* operands[] = {values[sources[0]], values[sources[1]], values[sources[2]], values[sources[3]]};
    if (vector != nullptr) return vector(operands, result, count);
    for (int64_t i = 0; i < count; ++i) {
      const double x[] = {operands[0][i], operands[1][i]};
      result[i] = static_cast<float>(scalar(x));
    }
  }
};

void copy_block(const float* const* operands, float* result, int64_t count) {
  std::memmove(result, operands[0], count * sizeof(float));
}

void test_block(const float* const* operands, float* result, int64_t count) {
  for (int64_t i = 0; i < count; ++i) result[i] = operands[0][i] != 0 ? 1 : 0;
}

class MapKernel final : public Kernel {
 public:
  MapKernel(const KernelRequest& request, const backend::FusedMap& map)
      : size_(request.outputs[0].size()),
        gives_bool_(request.outputs[0].dtype == DType::Bool),
        slots_(request.inputs.size()),
        threads_(threads_for(request, size_ * std::ssize(map.program))) {
    for (OperandSpec input : request.inputs) {
      if (is_worth_copying(input)) {
        const Layout dense = Layout::dense(input.layout.shape);
        copies_.push_back({loaders_.size(), {dense, input.layout, sizeof(float)}});
        input.layout = dense;
      }
      loaders_.emplace_back(input);
    }
    const size_t first = loaders_.size();
    std::vector<size_t> last_reader(first + map.program.size());
    for (size_t i = 0; i < map.program.size(); ++i) {
      for (const size_t source : map.program[i].sources) last_reader[source] = i;
    }
    std::vector<size_t> free_slots;
    for (size_t i = 0; i < map.program.size(); ++i) {
      const auto& [fn, dtype, sources] = map.program[i];
      Instruction instruction;
      instruction.vector = fn                     ? simd::function_routines().block_function(*fn)
                           : dtype == DType::Bool ? test_block
                                                  : copy_block;
      if (fn) instruction.scalar = ir::function_of(*fn).formulas.real;
      instruction.sources.fill(sources[0]);
      std::ranges::copy(sources, instruction.sources.begin());
      for (size_t earlier = 0; earlier < i; ++earlier) {
        if (last_reader[first + earlier] == i) free_slots.push_back(program_[earlier].slot);
      }
      if (free_slots.empty()) free_slots.push_back(slots_++);
      instruction.slot = free_slots.back();
      free_slots.pop_back();
      program_.push_back(instruction);
    }
  }

  std::string_view implementation() const override { return "highway"; }
  size_t scratch_bytes() const override {
    return (threads_ * slots_ * kBlock + copies_.size() * size_) * sizeof(float);
  }
  bool may_overwrite(size_t, size_t) const override { return true; }

  void launch(const Arguments& arguments) const override {
    if (copies_.empty()) return run_all(arguments);
    std::array<void*, kMostValues> inputs;
    std::copy_n(arguments.inputs, loaders_.size(), inputs.begin());
    float* room = static_cast<float*>(arguments.scratch) + threads_ * slots_ * kBlock;
    for (const DenseCopy& dense : copies_) {
      backend::parallel_ranges(threads_, dense.copy.parts(), [&](int64_t begin, int64_t end, int) {
        dense.copy(room, inputs[dense.input], begin, end);
      });
      inputs[dense.input] = room;
      room += size_;
    }
    run_all({inputs.data(), arguments.outputs, arguments.scratch});
  }

 private:
  static constexpr size_t kMostValues = 256;  // the fusion pass makes at most 32 instructions of four operands

  struct DenseCopy {
    size_t input;
    StridedCopy copy;
  };

  void run_all(const Arguments& arguments) const {
    backend::parallel_ranges(threads_, ceil_div(size_, kBlock), [&](int64_t first, int64_t last, int thread) {
      run(arguments, first * kBlock, std::min(last * kBlock, size_),
          static_cast<float*>(arguments.scratch) + thread * slots_ * kBlock);
    });
  }

  void run(const Arguments& arguments, int64_t first, int64_t end, float* slots) const {
    std::array<const float*, kMostValues> values;
    for (int64_t begin = first; begin < end; begin += kBlock) {
      const int64_t count = std::min(kBlock, end - begin);
      const int64_t padded = round_up(count, simd::kMostLanes);
      size_t next = 0;
      for (const Loader& loader : loaders_) {
        if (begin == first || !loader.is_uniform()) {
          values[next] = loader.load(arguments.inputs[next], begin, count, slots + next * kBlock);
        }
        ++next;
      }
      const bool writes_directly = !gives_bool_ && padded == count;
      float* result = nullptr;
      for (const Instruction& instruction : program_) {
        result = writes_directly && &instruction == &program_.back() ? arguments.out() + begin
                                                                     : slots + instruction.slot * kBlock;
        instruction.run(values.data(), result, padded);
        values[next++] = result;
      }
      if (gives_bool_) {
        std::transform(result, result + count, arguments.out<uint8_t>() + begin, [](float x) { return x != 0; });
      } else if (!writes_directly) {
        std::copy_n(result, count, arguments.out() + begin);
      }
    }
  }

  int64_t size_;
  bool gives_bool_;
  size_t slots_;
  int threads_;
  std::vector<DenseCopy> copies_;
  std::vector<Loader> loaders_;
  std::vector<Instruction> program_;
};

}  // namespace

KernelPtr make_map(const KernelRequest& request) {
  const auto* map = op_as<backend::FusedMap>(request);
  return map != nullptr ? std::make_unique<MapKernel>(request, *map) : make_reference(request);
}

}  // namespace burnish::cpu
