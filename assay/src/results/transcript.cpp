#include "results/transcript.h"

#include "results/causes.h"
#include "support/text.h"

namespace assay {

void Transcript::add_line(std::string_view line) {
  trace_.read_line(line);
  if (tail_.empty()) {
    if (head_.size() + line.size() < kept_at_each_end) {
      head_.append(line) += '\n';
      return;
    }
    const std::string_view fitting = line.substr(0, kept_at_each_end - head_.size());
    head_ += fitting;
    line.remove_prefix(fitting.size());
  }
  tail_.append(line) += '\n';
  if (tail_.size() > 4 * kept_at_each_end) drop_all_but_tail();
}

void Transcript::add_text(std::string_view text) {
  std::string scratch;
  while (!text.empty()) add_line(clean_line(take_until(text, '\n'), scratch));
}

void Transcript::drop_all_but_tail() {
  if (tail_.size() <= kept_at_each_end) return;
  const size_t excess = tail_.size() - kept_at_each_end;
  tail_.erase(0, excess);
  dropped_ += excess;
}

void Transcript::move_into(Case& test, std::string_view reason) {
  drop_all_but_tail();
  if (dropped_ > 0) head_ += "\n[... " + std::to_string(dropped_) + " bytes left out ...]\n";
  test.output = std::move(head_ += tail_);
  if (is_failure(test.status)) {
    Diagnosis& diagnosis = test.edit_diagnosis();
    if (diagnosis.message.empty()) diagnosis.message = failure_message(reason, *test.output);
    if (diagnosis.location.empty()) diagnosis.location = failure_location(*test.output);
    // After an ordinary failed assertion, the kernel that happened to run last is no suspect.
    if (test.status != Status::Failed || trace_.has_running_kernel() || mentions_launch_error(*test.output)) {
      trace_.name_kernel(diagnosis);
    }
  } else if (!reason.empty()) {
    test.edit_diagnosis().message = reason;
  }
  test.kernels = trace_.take_table();
  *this = Transcript();
}

}  // namespace assay
