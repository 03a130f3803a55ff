#include "run/event_file.h"

#include <unistd.h>

#include <bit>
#include <cstring>
#include <filesystem>
#include <utility>

#include "checkpoint/checksum.h"
#include "core/errors.h"
#include "model/notes.h"

namespace burnish::run {
namespace {

// The few fields of TensorBoard's Event message that are written, each with its protobuf wire type.
constexpr char kWallTime = 1 << 3 | 1, kEventStep = 2 << 3, kFileVersion = 3 << 3 | 2, kSummary = 5 << 3 | 2,
               kSessionLog = 7 << 3 | 2;
constexpr char kSummaryValue = 1 << 3 | 2, kValueTag = 1 << 3 | 2, kSimpleValue = 2 << 3 | 5, kSessionStatus = 1 << 3;
constexpr char kSessionStart = 1;

template <class Number>
std::string little_endian(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::string delimited(char field, const std::string& bytes) { return field + varint(bytes.size()) + bytes; }

std::string scalar_value(const std::string& tag, double value) {
  return delimited(kSummaryValue, delimited(kValueTag, tag) + kSimpleValue + little_endian(static_cast<float>(value)));
}

std::string with_masked_checksum(const std::string& bytes) {
  constexpr uint32_t kMask = 0xA282EAD8;
  return bytes + little_endian<uint32_t>(std::rotr(checkpoint::checksum(bytes), 15) + kMask);
}

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

void EventFile::require_folder(const std::string& folder) {
  std::error_code ignored;
  std::filesystem::path present = std::filesystem::absolute(folder, ignored);
  while (!std::filesystem::exists(present, ignored) && present.has_relative_path()) present = present.parent_path();
  if (!std::filesystem::is_directory(present, ignored) || access(present.c_str(), W_OK) != 0)
    reject("{}: TensorBoard's files need a folder that you may write to; name another", folder);
}

// TensorBoard reads a folder's files in the order of their names.
EventFile::EventFile(const std::string& folder, int64_t steps_done, Notes notes)
    : path_(std::filesystem::path(folder) /
            fmt::format("events.out.tfevents.{:.6f}.burnish.{}", seconds_since_1970(), getpid())),
      notes_(std::move(notes)) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  file_.open(path_, std::ios::binary);
  if (!file_) reject("{}: it cannot be written: {}; name another folder", path_, std::strerror(errno));
  write_event(0, delimited(kFileVersion, "brain.Event:2"));
  write_event(steps_done == 0 ? 0 : steps_done + 1, delimited(kSessionLog, {kSessionStatus, kSessionStart}));
}

void EventFile::add(const StepReport& report) {
  std::string values = scalar_value("train/loss", report.loss) + scalar_value("train/lr", report.learning_rate);
  for (const auto& [name, value] : report.terms) values += scalar_value("train/loss/" + name, value);
  write_event(report.step, delimited(kSummary, values));
  if (std::chrono::steady_clock::now() - flushed_ > std::chrono::seconds(1)) flush();
}

void EventFile::add(const ValidationReport& report) {
  std::string values = scalar_value("validation/loss", report.score.loss);
  for (const auto& [name, value] : report.score.metrics) values += scalar_value("validation/" + name, value);
  write_event(report.step, delimited(kSummary, values));
  flush();
}

void EventFile::write_event(int64_t step, const std::string& fields) {
  const std::string event = kWallTime + little_endian(seconds_since_1970()) + kEventStep + varint(step) + fields;
  file_ << with_masked_checksum(little_endian<uint64_t>(event.size())) << with_masked_checksum(event);
}

void EventFile::flush() {
  flushed_ = std::chrono::steady_clock::now();
  if (!file_.flush())
    note(std::exchange(notes_, nullptr), fmt::format("warning: {}: writing failed, so its curves end here", path_));
}

}  // namespace burnish::run
