#include <array>
#include <numeric>

#include "backend/cpu/kernels.h"
#include "backend/cpu/map_program.h"
#include "backend/threads.h"

namespace burnish::cpu {
namespace {

// The program runs a step at a time over blocks of up to this many elements, which stay in the first-level cache.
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
    if (is_uniform()) {
      stretch_ = length_;
    } else if (!rows_.shape.empty() && rows_.strides.back() == 0 && length_ <= 4 * kBlock) {
      period_ = length_;
      stretch_ = rows_.shape.back() * length_ >= 4 * (period_ + kBlock) ? rows_.shape.back() * length_ : 0;
    }
  }

  bool is_uniform() const { return rows_.shape.empty() && step_ == 0; }

  // The length of its rows, if it would be used as it lies by blocks that end where they do. Else zero.
  int64_t row_length() const {
    return dtype_ == DType::Float32 && step_ == 1 && !rows_.shape.empty() && stretch_ == 0 ? length_ : 0;
  }

  int64_t buffer_floats() const { return kBlock + (stretch_ > 0 ? round_up(period_, simd::kMostLanes) : 0); }

  // The elements themselves where they can be used as they lie, else `buffer` filled with them.
  // `held` is the stretch whose repeats are in the buffer, or -1.
  const float* load(const void* data, int64_t begin, int64_t count, float* buffer, int64_t& held) const {
    if (stretch_ > 0 && begin % stretch_ + count <= stretch_) {
      const int64_t stretch = begin / stretch_;
      if (held != stretch) fill(data, stretch * stretch_, std::min(stretch_, period_ + kBlock), buffer);
      held = stretch;
      return buffer + begin % period_;
    }
    if (dtype_ == DType::Float32 && step_ == 1 && count % simd::kMostLanes == 0) {
      if (rows_.shape.empty()) return static_cast<const float*>(data) + begin;
      if (begin % length_ + count <= length_) {
        return static_cast<const float*>(data) + rows_.locate(begin / length_) + begin % length_;
      }
    }
    held = -1;
    fill(data, begin, count, buffer);
    return buffer;
  }

 private:
  void fill(const void* data, int64_t begin, int64_t count, float* buffer) const {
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
  }

  template <class Read>
  void gather(int64_t begin, int64_t count, float* __restrict to, const Read& read) const {
    int64_t start = 0;
    int64_t evenly_spaced = 0;  // rows, from this one on
    for (int64_t row = begin / length_, column = begin % length_; count > 0; ++row, column = 0) {
      if (--evenly_spaced > 0) {
        start += rows_.strides.back();
      } else if (!rows_.shape.empty()) {
        start = rows_.locate(row);
        evenly_spaced = rows_.shape.back() - row % rows_.shape.back();
      }
      const int64_t first = start + column * step_;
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

  // Within each stretch of this many elements, the first `period_` repeat, as a bias does over an image's pixels.
  int64_t stretch_ = 0, period_ = 1;
};

// Read in the result's order, a transposed operand would cost a cache line for each element.
bool is_worth_copying(const OperandSpec& spec) {
  std::vector<Layout> merged{spec.layout};
  coalesce(merged);
  const Axes& strides = merged[0].strides;
  return spec.dtype == DType::Float32 && element_count(spec.layout.shape) >= 8 * kBlock && strides.back() >= 8 &&
         std::ranges::count(strides, 1) == 1 && std::ranges::count(strides, 0) == 0;
}

std::vector<bool> uniform_operands(const KernelRequest& request) {
  std::vector<bool> flags;
  flags.reserve(request.inputs.size());
  for (const OperandSpec& input : request.inputs) flags.push_back(input.layout.is_uniform());
  return flags;
}

// Blocks that end where the operands' rows do save gathering them, if they are long enough to pay for their calls.
int64_t block_for(const std::vector<Loader>& loaders) {
  constexpr int64_t kShortestBlock = 96;
  int64_t row = 0;
  for (const Loader& loader : loaders) row = std::gcd(row, loader.row_length());
  for (int64_t block = kBlock; block >= kShortestBlock; block -= simd::kMostLanes) {
    if (row % block == 0) return block;
  }
  return kBlock;
}

class MapKernel final : public Kernel {
 public:
  MapKernel(const KernelRequest& request, const backend::FusedMap& map)
      : size_(request.outputs[0].size()),
        gives_bool_(request.outputs[0].dtype == DType::Bool),
        threads_(threads_for(request, size_ * std::ssize(map.program))),
        program_(map, uniform_operands(request)),
        thread_floats_(static_cast<int64_t>(program_.slots) * kBlock) {
    for (OperandSpec input : request.inputs) {
      if (is_worth_copying(input)) {
        const Layout dense = Layout::dense(input.layout.shape);
        copies_.push_back({loaders_.size(), {dense, input.layout, sizeof(float)}});
        input.layout = dense;
      }
      loaders_.emplace_back(input);
      buffers_.push_back(thread_floats_);
      thread_floats_ += loaders_.back().buffer_floats() + simd::kMostLanes;
    }
    block_ = block_for(loaders_);
  }

  std::string_view implementation() const override { return "highway"; }
  size_t scratch_bytes() const override { return (threads_ * thread_floats_ + copies_.size() * size_) * sizeof(float); }
  bool may_overwrite(size_t, size_t) const override { return true; }

  void launch(const Arguments& arguments) const override {
    if (copies_.empty()) return run_all(arguments);
    std::array<void*, kMostValues> inputs;
    std::copy_n(arguments.inputs, loaders_.size(), inputs.begin());
    float* room = static_cast<float*>(arguments.scratch) + threads_ * thread_floats_;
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
    backend::parallel_ranges(threads_, ceil_div(size_, block_), [&](int64_t first, int64_t last, int thread) {
      run(arguments, first * block_, std::min(last * block_, size_),
          static_cast<float*>(arguments.scratch) + thread * thread_floats_);
    });
  }

  void run(const Arguments& arguments, int64_t first, int64_t end, float* scratch) const {
    std::array<const float*, kMostValues> values;
    std::array<int64_t, kMostValues> held;
    std::fill_n(held.begin(), loaders_.size(), -1);
    for (int64_t begin = first; begin < end; begin += block_) {
      const int64_t count = std::min(block_, end - begin);
      const int64_t padded = round_up(count, simd::kMostLanes);
      for (size_t i = 0; i < loaders_.size(); ++i) {
        if (begin == first || !loaders_[i].is_uniform())
          values[i] = loaders_[i].load(arguments.inputs[i], begin, count, scratch + buffers_[i], held[i]);
      }
      const bool writes_directly = !gives_bool_ && padded == count;
      float* result = nullptr;
      for (const MapStep& step : program_.steps) {
        result =
            writes_directly && &step == &program_.steps.back() ? arguments.out() + begin : scratch + step.slot * kBlock;
        step.run(values.data(), result, padded);
        values[step.result] = result;
      }
      if (gives_bool_) {
        std::transform(result, result + count, arguments.out<uint8_t>() + begin, [](float x) { return x != 0; });
      } else if (!writes_directly) {
        std::copy_n(result, count, arguments.out() + begin);
      }
    }
  }

  int64_t size_, block_;
  bool gives_bool_;
  int threads_;
  MapProgram program_;
  int64_t thread_floats_;  // of scratch: the program's slots, and then the loaders' buffers
  std::vector<DenseCopy> copies_;
  std::vector<Loader> loaders_;
  std::vector<int64_t> buffers_;
};

}  // namespace

KernelPtr make_map(const KernelRequest& request) {
  const auto* map = op_as<backend::FusedMap>(request);
  return map != nullptr ? std::make_unique<MapKernel>(request, *map) : make_reference(request);
}

}  // namespace burnish::cpu
