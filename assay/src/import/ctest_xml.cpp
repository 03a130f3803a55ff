#include <zlib.h>

#include <array>

#include "import/xml_readers.h"
#include "results/transcript.h"
#include "support/encoding.h"
#include "support/error.h"
#include "support/text.h"
#include "support/times.h"

namespace assay {
namespace {

constexpr size_t longest_inflated_output = size_t{256} << 20U;

/// CTest says "gzip" and writes a zlib stream; either is read.
std::optional<std::string> decompress(std::string packed) {
  z_stream stream{};
  constexpr int either_header = 32;
  if (inflateInit2(&stream, MAX_WBITS + either_header) != Z_OK) return std::nullopt;
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = packed.size();
  std::string text;
  std::array<char, 1 << 16> block;
  int state = Z_OK;
  while (state == Z_OK && text.size() < longest_inflated_output) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    state = inflate(&stream, Z_NO_FLUSH);
    text.append(block.data(), block.size() - stream.avail_out);
  }
  inflateEnd(&stream);
  return state == Z_OK || state == Z_STREAM_END ? std::optional(std::move(text)) : std::nullopt;
}

std::string output_of(pugi::xml_node results, const std::string& test_name) {
  const pugi::xml_node value = results.child("Measurement").child("Value");
  std::string text = text_of(value);
  if (std::string_view(value.attribute("encoding").value()) == "base64") text = decode_base64(text);
  if (value.attribute("compression").empty() || text.empty()) return text;
  auto inflated = decompress(std::move(text));
  if (!inflated) throw InputError("the compressed output of test '" + test_name + "' is damaged. Run CTest again.");
  return std::move(*inflated);
}

Case read_ctest_case(pugi::xml_node element) {
  const pugi::xml_node results = element.child("Results");
  const auto measurement = [&](const char* name) {
    return std::string(trim(results.find_child_by_attribute("NamedMeasurement", "name", name).child_value("Value")));
  };
  Case test;
  test.name = trim(element.child_value("Name"));
  test.seconds = parse_seconds(measurement("Execution Time"));
  const std::string_view status = element.attribute("Status").value();
  std::string reason;
  if (status != "passed") {
    reason = measurement("Completion Status");
    if (reason == "Completed" || reason.empty()) reason = measurement("Exit Code");
    test.status = ctest_status(reason, status != "notrun");
  }
  Transcript transcript;
  transcript.add_text(output_of(results, test.name));
  transcript.move_into(test, reason == "Failed" ? "" : reason);
  return test;
}

}  // namespace

Status ctest_status(std::string_view reason, bool was_run) {
  const std::string words = lower_case(trim(reason));
  if (!was_run) {
    if (words.starts_with("skip_")) return Status::Skipped;
    // CTest files these under "not run", and yet fails them.
    for (const char* failure : {"unable to find", "required files missing", "missing configuration", "failed to ",
                                "insufficient resources", "invalid test properties"}) {
      if (words.starts_with(failure)) return Status::Failed;
    }
    return Status::Suppressed;
  }
  if (words == "timeout") return Status::TimedOut;
  for (const char* crash : {"segfault", "illegal", "numerical", "other_fault", "subprocess ", "child ", "bus error"}) {
    if (words.starts_with(crash)) return Status::Crashed;
  }
  return Status::Failed;
}

Target read_ctest_site(pugi::xml_node site, const std::string& name) {
  const pugi::xml_node testing = site.child("Testing");
  Target target{.name = name};
  const auto start = parse_seconds(testing.child_value("StartTestTime"));
  const auto end = parse_seconds(testing.child_value("EndTestTime"));
  target.started = start;
  if (start && end && *end > *start) target.seconds = *end - *start;
  for (const pugi::xml_node element : testing.children("Test")) target.cases.push_back(read_ctest_case(element));
  return target;
}

}  // namespace assay
