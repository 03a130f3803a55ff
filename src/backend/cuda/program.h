#pragma once

#include "backend/backend.h"
#include "backend/cuda/code.h"
#include "backend/cuda/services.h"

namespace burnish::cuda {

class Gpu;

/// The kernel of one node: generated kernels and library calls, launched in order.
/// It is built while its GPU is locked.
class Program final : public backend::Kernel {
 public:
  Program(const Gpu& gpu, Precision precision, const backend::KernelRequest& request);
  ~Program() override;

  Stream& stream() const;

  /// For a library call whose operands have this dtype.
  Precision precision_for(DType dtype) const;

  /// Memory for one launch of the program.
  Place scratch(size_t bytes);

  /// Memory that holds these contents for as long as the program lives.
  Place constant(const Array& host);

  void add(const Code& code);
  void add(std::string library, std::shared_ptr<LibraryCall> call, std::vector<Place> tensors);

  /// Reports it, and puts it in the implementation's name. Add slower kernels afterwards.
  void note_declined(const std::string& library, const std::string& refusal, double multiplications);

  /// How long the GPU takes over what `build` adds to an empty program for the same dense request.
  double seconds_of(const backend::KernelRequest& request, const std::function<void(Program&)>& build) const;

  /// Declares `fault` and `site`, with the suffix, for the prelude's checked_index.
  void checks_indices(Code& code, int64_t length, const std::string& suffix = {}) const;

  /// The same for its report_fault. The run is rejected with the complaint, whose `{}` is the number that is reported.
  void reports_faults(Code& code, std::string complaint) const;

  /// Says for which outputs and inputs may_overwrite is true.
  void works_in_place(std::function<bool(size_t output, size_t input)> rule) { in_place_ = std::move(rule); }

  std::string_view implementation() const override { return implementation_; }
  void launch(const backend::Arguments& arguments) const override;
  size_t scratch_bytes() const override { return scratch_bytes_ + workspace_bytes_; }
  bool may_overwrite(size_t output, size_t input) const override { return in_place_ && in_place_(output, input); }
  bool is_recordable() const override { return is_recordable_; }
  bool rounds_operands() const override;

 private:
  struct Step;

  void name_after(const std::string& part);
  void* address(const Place& place, const backend::Arguments& arguments) const;
  void run(const Step& step, const backend::Arguments& arguments) const;

  const Gpu& gpu_;
  Precision precision_;
  std::string origin_, subject_, implementation_;
  bool gives_bfloat16_, synchronizes_, is_recordable_;
  std::vector<Step> steps_;
  std::vector<std::shared_ptr<void>> constants_;
  size_t scratch_bytes_ = 0;
  size_t workspace_bytes_ = 0;  // after the rest of the scratch; library calls take turns in it
  std::function<bool(size_t, size_t)> in_place_;
};

}  // namespace burnish::cuda
