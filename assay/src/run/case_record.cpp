#include "run/case_record.h"

namespace assay {

bool CaseRecord::add_attempt(Case attempt, const RunOptions& options) {
  if (latest_) earlier_.push_back(latest_->as_attempt());
  if (has_failed_ && is_skip(attempt.status)) {
    attempt.status = Status::Failed;
    attempt.edit_diagnosis().message = "failed, and then skipped its retry";
  }
  const Status status = attempt.status;
  latest_ = std::move(attempt);
  if (!is_failure(status)) return is_pass(status) && ++rounds_done_ < options.repeat;
  has_failed_ = true;
  return (status == Status::TimedOut || !options.retries_only_timeouts) && retries_used_++ < options.retries;
}

void CaseRecord::add_late_failure(Case failure) {
  if (!latest_) latest_.emplace();
  latest_->output = latest_->output.value_or("") + failure.output.value_or("");
  if (is_failure(latest_->status)) return;
  latest_->status = failure.status;
  latest_->edit_diagnosis() = failure.diagnosis();
}

Case CaseRecord::take_result() {
  Case result = std::move(*latest_);
  if (!earlier_.empty()) {
    if (result.attempts.empty()) result.attempts.push_back(result.as_attempt());
    result.attempts.insert(result.attempts.begin(), earlier_.begin(), earlier_.end());
  }
  if (has_failed_ && is_pass(result.status)) result.status = Status::Flaky;
  return result;
}

Case case_not_run(Status status, std::string reason) {
  Case test;
  test.status = status;
  test.edit_diagnosis().message = std::move(reason);
  return test;
}

}  // namespace assay
