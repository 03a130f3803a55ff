#include "compile/constant_buffers.h"

#include <algorithm>

#include "backend/fused_ops.h"
#include "core/errors.h"
#include "core/memory.h"
#include "core/weak_cache.h"
#include "graph/builder.h"
#include "graph/op_kinds.h"

namespace burnish::compile {

// There is one for each key, so its address stands for the key in those of later derivations.
struct ConstantBuffers::Derivation {
  using Held = std::vector<std::shared_ptr<const void>>;

  Derivation(ir::OpPtr op, Held sources) : op(std::move(op)), sources(std::move(sources)) {}
  Derivation(const Derivation&) = delete;
  Derivation& operator=(const Derivation&) = delete;

  // A long chain would overflow the stack if each link destroyed the next.
  ~Derivation() {
    thread_local Held* dying = nullptr;
    if (dying != nullptr) {
      std::ranges::move(sources, std::back_inserter(*dying));
      return;
    }
    dying = &sources;
    while (!sources.empty()) {
      const auto last = std::move(sources.back());
      sources.pop_back();
    }
    dying = nullptr;
  }

  // Holding these keeps their addresses, which are in the key, from being used again.
  ir::OpPtr op;
  Held sources;
};

namespace {

using Derivation = ConstantBuffers::Derivation;

struct DerivedArray {
  std::shared_ptr<const Derivation> derivation;
  std::shared_ptr<void> memory;
};

// They are never destroyed, since threads may compile while the process exits.
auto& known_derivations = *new WeakCache<const Derivation>;
auto& known_results = *new WeakCache<const DerivedArray>;

// Tracing makes small constants anew for each plan, so they are known by their bytes, and others by their address.
constexpr size_t kComparedBytes = 4096;

constexpr size_t kKeptIntermediateBytes = size_t{32} << 20;

// A sum may round differently on another number of threads, and a run's bits must not depend on what ran before it.
bool is_same_on_any_threads(const ir::Op& op) {
  return ir::is_one_of<backend::Copy, backend::FusedMap, ir::Elementwise, ir::Convert, ir::Concat, ir::Embed,
                       ir::Gather>(op);
}

std::string result_key(const Derivation& derivation, size_t output) {
  return fmt::format("{}:{}", fmt::ptr(&derivation), output);
}

}  // namespace

void ConstantBuffers::add_array(size_t buffer, const Array& array) {
  slots_[buffer] = {.bytes = array.bytes(), .memory = array.storage()};
}

void ConstantBuffers::add_results(Launch launch) {
  const backend::KernelRequest& request = launch.request;
  std::string key = fmt::format("{}{{{}}} {}", request.op->name(), request.op->attributes(),
                                is_same_on_any_threads(*request.op) ? 0 : request.threads);
  Derivation::Held sources;
  for (size_t i = 0; i < launch.inputs.size(); ++i) {
    const Slot& slot = slots_.at(launch.inputs[i].buffer);
    key += fmt::format(" {}{}+{}", to_string(request.inputs[i].type()), to_string(request.inputs[i].layout.strides),
                       launch.inputs[i].byte_offset);
    if (slot.derivation) {
      key += "=" + result_key(*slot.derivation, slot.output);
      sources.push_back(slot.derivation);
    } else if (slot.bytes > kComparedBytes) {
      key += fmt::format("@{}", fmt::ptr(slot.memory.get()));
      sources.push_back(slot.memory);
    } else {
      key += fmt::format("#{}:{}", slot.bytes, std::string_view(static_cast<char*>(slot.memory.get()), slot.bytes));
    }
  }
  const auto derivation =
      known_derivations.add(key, std::make_shared<const Derivation>(request.op, std::move(sources)));
  for (size_t i = 0; i < launch.outputs.size(); ++i) {
    slots_[launch.outputs[i]] = {derivation, launches_.size(), i, request.outputs[i].bytes()};
  }
  launches_.push_back(std::move(launch));
}

std::shared_ptr<void> ConstantBuffers::contents(size_t buffer) {
  std::vector<size_t> pending{buffer};
  while (!pending.empty()) {
    if (find(pending.back())) {
      pending.pop_back();
      continue;
    }
    const Launch& launch = launches_[slots_.at(pending.back()).launch];
    const size_t waiting = pending.size();
    for (const Launch::Source& input : launch.inputs) {
      if (!find(input.buffer)) pending.push_back(input.buffer);
    }
    if (pending.size() == waiting) compute(launch);
  }
  slots_.at(buffer).was_asked_for = true;
  if (computed_bytes_ > kKeptIntermediateBytes) drop_intermediates();
  return slots_.at(buffer).memory;
}

bool ConstantBuffers::find(size_t buffer) {
  Slot& slot = slots_.at(buffer);
  if (slot.memory || !slot.derivation) return true;
  if (const auto result = known_results.find(result_key(*slot.derivation, slot.output))) {
    slot.memory = {result, result->memory.get()};
  }
  return slot.memory != nullptr;
}

void ConstantBuffers::compute(const Launch& launch) {
  std::vector<void*> pointers;
  pointers.reserve(launch.inputs.size() + launch.outputs.size());
  for (const Launch::Source& input : launch.inputs) {
    pointers.push_back(static_cast<std::byte*>(slots_.at(input.buffer).memory.get()) + input.byte_offset);
  }
  std::vector<std::shared_ptr<void>> results;
  try {
    for (const size_t output : launch.outputs) {
      pointers.push_back(results.emplace_back(allocate_bytes(slots_.at(output).bytes)).get());
    }
    const auto scratch = allocate_bytes(launch.kernel->scratch_bytes());
    launch.kernel->launch({pointers.data(), pointers.data() + launch.inputs.size(), scratch.get()});
  } catch (...) {
    ir::rethrow_at(launch.request.origin);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    Slot& slot = slots_.at(launch.outputs[i]);
    const auto result = known_results.add(result_key(*slot.derivation, i),
                                          std::make_shared<const DerivedArray>(slot.derivation, results[i]));
    slot.memory = {result, result->memory.get()};
    computed_.push_back(launch.outputs[i]);
    computed_bytes_ += slot.bytes;
  }
}

// Otherwise a model's weights would be held in every form that they pass through until the plan is done.
void ConstantBuffers::drop_intermediates() {
  for (const size_t buffer : computed_) {
    if (Slot& slot = slots_.at(buffer); !slot.was_asked_for) slot.memory.reset();
  }
  computed_.clear();
  computed_bytes_ = 0;
}

}  // namespace burnish::compile
