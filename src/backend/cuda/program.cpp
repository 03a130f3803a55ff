#include "backend/cuda/program.h"

#include <algorithm>

#include "backend/cuda/fallback.h"
#include "backend/cuda/gpu.h"
#include "core/environment.h"
#include "core/errors.h"
#include "core/memory.h"

namespace burnish::cuda {
namespace {

std::string describe(const backend::KernelRequest& request) {
  constexpr size_t kListed = 8;
  std::string text = fmt::format("{} for {} with shapes", request.op->name(),
                                 request.origin.empty() ? "an unnamed node" : request.origin);
  for (size_t i = 0; i < std::min(request.inputs.size(), kListed); ++i)
    text += " " + to_string(request.inputs[i].type());
  text += request.inputs.size() > kListed ? " ... ->" : " ->";
  for (size_t i = 0; i < std::min(request.outputs.size(), kListed); ++i) text += " " + to_string(request.outputs[i]);
  return text;
}

}  // namespace

// Either a generated kernel or a library call.
struct Program::Step {
  std::string name;
  KernelCache::Entry* kernel = nullptr;
  Code::Launch launch;

  std::shared_ptr<LibraryCall> call;
  std::vector<Place> tensors;
};

Program::Program(const Gpu& gpu, Precision precision, const backend::KernelRequest& request)
    : gpu_(gpu),
      precision_(precision),
      origin_(request.origin),
      subject_(describe(request)),
      gives_bfloat16_(std::ranges::count(request.outputs, DType::BFloat16, &Type::dtype) > 0),
      synchronizes_(is_switched_on("BURNISH_VERBOSE")),
      is_recordable_(!synchronizes_ && !is_switched_on("BURNISH_CUDA_NO_GRAPHS")) {}

Program::~Program() = default;

Stream& Program::stream() const { return gpu_.stream(); }

Precision Program::precision_for(DType dtype) const {
  if (dtype == DType::BFloat16) return Precision::BFloat16;
  return precision_ == Precision::Float32 ? precision_ : Precision::TensorFloat32;
}

Place Program::scratch(size_t bytes) {
  const Place place{Place::Kind::Scratch, 0, static_cast<int64_t>(scratch_bytes_)};
  scratch_bytes_ += round_up(static_cast<int64_t>(bytes), kAlignment);
  return place;
}

Place Program::constant(const Array& host) {
  constants_.push_back(host.size() == 0 ? nullptr : gpu_.constant(host.storage(), host.bytes()));
  return {Place::Kind::Constant, constants_.size() - 1};
}

void Program::name_after(const std::string& part) {
  if (("+" + implementation_ + "+").find("+" + part + "+") == std::string::npos)
    implementation_ += (implementation_.empty() ? "" : "+") + part;
}

void Program::add(const Code& code) {
  if (code.launch().blocks == 0) return;
  KernelCache::Entry& kernel = gpu_.kernels().add(code);
  steps_.push_back({.name = kernel.name, .kernel = &kernel, .launch = code.launch()});
  name_after(code.kind());
}

void Program::add(std::string library, std::shared_ptr<LibraryCall> call, std::vector<Place> tensors) {
  name_after(library);
  if (const size_t bytes = call->workspace_bytes(); bytes > 0)
    workspace_bytes_ = std::max(workspace_bytes_, bytes + LibraryCall::kWorkspaceAlignment);
  steps_.push_back({.name = std::move(library), .call = std::move(call), .tensors = std::move(tensors)});
}

void Program::note_declined(const std::string& library, const std::string& refusal, double multiplications) {
  report_declined(library, subject_, refusal, multiplications);
  name_after("declined_by_" + library);
}

// The tensors hold whatever was there, since a GPU's time does not depend on it.
double Program::seconds_of(const backend::KernelRequest& request, const std::function<void(Program&)>& build) const {
  constexpr int kTimedRuns = 3;
  Program trial(gpu_, precision_, request);
  build(trial);
  std::vector<std::shared_ptr<void>> blocks;
  std::vector<void*> pointers;
  const auto allocate = [&](size_t bytes) { pointers.push_back(blocks.emplace_back(gpu_.allocate(bytes)).get()); };
  for (const backend::OperandSpec& operand : request.inputs) allocate(operand.type().bytes());
  for (const Type& type : request.outputs) allocate(type.bytes());
  allocate(trial.scratch_bytes());
  const backend::Arguments arguments{pointers.data(), pointers.data() + request.inputs.size(), pointers.back()};
  trial.launch(arguments);  // compiles and loads
  trial.synchronizes_ = false;
  return stream().seconds_of([&] {
    for (int run = 0; run < kTimedRuns; ++run) trial.launch(arguments);
  }) / kTimedRuns;
}

// A launch that waits for its own fault has its node named by the plan.
void Program::checks_indices(Code& code, int64_t length, const std::string& suffix) const {
  code.writes("fault" + suffix, "i64", {Place::Kind::IndexFault});
  code.number("site" + suffix, gpu_.number_of({synchronizes_ ? "" : origin_, length}));
}

void Program::reports_faults(Code& code, std::string complaint) const {
  code.writes("fault", "i64", {Place::Kind::IndexFault});
  code.number("site", gpu_.number_of({.origin = synchronizes_ ? "" : origin_, .complaint = std::move(complaint)}));
}

// Generated kernels round only what they store.
bool Program::rounds_operands() const {
  return precision_ != Precision::Float32 &&
         (gives_bfloat16_ || std::ranges::any_of(steps_, [](const Step& step) { return step.call != nullptr; }));
}

void* Program::address(const Place& place, const backend::Arguments& arguments) const {
  switch (place.kind) {
    case Place::Kind::Input:
      return static_cast<std::byte*>(arguments.inputs[place.position]) + place.byte_offset;
    case Place::Kind::Output:
      return arguments.out<std::byte>(place.position) + place.byte_offset;
    case Place::Kind::Scratch:
      return static_cast<std::byte*>(arguments.scratch) + place.byte_offset;
    case Place::Kind::Constant:
      return static_cast<std::byte*>(constants_[place.position].get()) + place.byte_offset;
    case Place::Kind::IndexFault:
      return gpu_.index_fault();
    default:
      return nullptr;
  }
}

void Program::run(const Step& step, const backend::Arguments& arguments) const {
  std::vector<void*> pointers;
  if (step.call) {
    for (const Place& tensor : step.tensors) pointers.push_back(address(tensor, arguments));
    if (step.call->workspace_bytes() == 0) return step.call->launch(pointers.data(), nullptr);
    auto* workspace = static_cast<std::byte*>(arguments.scratch) + scratch_bytes_;
    workspace += -reinterpret_cast<uintptr_t>(workspace) % LibraryCall::kWorkspaceAlignment;
    return step.call->launch(pointers.data(), workspace);
  }
  std::vector<uint64_t> words = step.launch.words;
  for (const auto& [word, place] : step.launch.pointers)
    words[word] = reinterpret_cast<uintptr_t>(address(place, arguments));
  for (const size_t start : step.launch.starts) pointers.push_back(&words[start]);
  stream().launch(gpu_.kernels().handle_of(*step.kernel), step.launch.blocks, step.launch.threads, pointers.data());
}

void Program::launch(const backend::Arguments& arguments) const {
  const auto held = gpu_.lock();
  for (const Step& step : steps_) {
    try {
      run(step, arguments);
      if (synchronizes_) stream().synchronize();
    } catch (const InputError&) {
      throw;  // a library is missing
    } catch (const Error& error) {
      const std::string source = step.call ? "" : ". Its source is in " + KernelCache::keep_source_of(*step.kernel);
      fail("the kernel {} of {} failed on {}: {}{}", step.name, subject_, gpu_.name(), error.what(), source);
    }
  }
}

}  // namespace burnish::cuda
