#include "report/json_report.h"

#include "report/json_writer.h"
#include "results/causes.h"

namespace assay {
namespace {

void write_attempts(JsonWriter& json, const std::vector<Attempt>& attempts) {
  json.key("attempts").open('[');
  for (const Attempt& attempt : attempts) {
    json.open('{').key("status").text(status_name(attempt.status));
    json.key("traced").literal(attempt.traced ? "true" : "false").key("worker").integer(attempt.worker);
    json.key("started").instant(attempt.started).key("seconds").number(attempt.seconds);
    json.key("output").text(attempt.output).close('}');
  }
  json.close(']');
}

void write_kernels(JsonWriter& json, const std::vector<KernelUse>& kernels) {
  json.key("kernels").open('[');
  for (const KernelUse& kernel : kernels) {
    json.open('{').key("name").text(kernel.name).key("implementation").text(kernel.implementation);
    json.key("problem").text(kernel.problem).key("calls").integer(kernel.calls);
    json.key("milliseconds").number(kernel.milliseconds).close('}');
  }
  json.close(']');
}

void write_lists(JsonWriter& json, const Diagnosis& diagnosis) {
  if (diagnosis.passes_alone) {
    json.key("poisoned_by").open('[');
    for (const std::string& name : diagnosis.poisoned_by) json.text(name);
    json.close(']');
  }
  if (!diagnosis.properties.empty()) {
    json.key("properties").open('[');
    for (const auto& [name, value] : diagnosis.properties) {
      json.open('{').key("name").text(name).key("value").text(value).close('}');
    }
    json.close(']');
  }
  if (diagnosis.attachments.empty()) return;
  json.key("attachments").open('[');
  for (const Attachment& file : diagnosis.attachments) {
    json.open('{').key("name").text(file.name).key("bytes").integer(file.bytes);
    if (!file.text.empty()) json.key("text").text(file.text);
    if (!file.base64.empty()) json.key("base64").text(file.base64);
    json.close('}');
  }
  json.close(']');
}

void write_case(JsonWriter& json, const Case& test) {
  const Diagnosis& diagnosis = test.diagnosis();
  json.open('{').key("name").text(test.name).key("status").text(status_name(test.status));
  json.key("shard").integer(test.shard).key("started").instant(test.started).key("seconds").number(test.seconds);
  test.output ? json.key("output").text(*test.output) : json.key("output").null();
  diagnosis.kernel.empty() ? json.key("kernel").null() : json.key("kernel").text(diagnosis.kernel);
  if (test.has_diagnosis()) {
    for (const auto& [key, member] : optional_diagnosis_fields) {
      if (!(diagnosis.*member).empty()) json.key(key).text(diagnosis.*member);
    }
    write_lists(json, diagnosis);
  }
  if (is_failure(test.status)) json.key("cause").text(cause_of(test));
  if (!test.parameters.empty()) json.key("parameters").text(test.parameters);
  if (test.worker) json.key("worker").integer(test.worker);
  if (!test.attempts.empty()) write_attempts(json, test.attempts);
  if (!test.kernels.empty()) write_kernels(json, test.kernels);
  json.close('}');
}

}  // namespace

void write_json(const Report& report, const Sink& sink) {
  JsonWriter json(sink);
  json.open('{').key("version").integer(json_version).key("targets").open('[');
  for (const Target& target : report.targets) {
    json.new_line().open('{').key("name").text(target.name).key("status").text(status_name(target.status()));
    json.key("started").instant(target.started).key("seconds").number(target.seconds).key("cases").open('[');
    for (const Case& test : target.cases) write_case(json.new_line(), test);
    json.close(']').close('}');
  }
  json.close(']').close('}').close('\n').flush();
}

std::string case_to_json(const Case& test) {
  std::string text;
  JsonWriter json([&](std::string_view piece) { text += piece; });
  write_case(json, test);
  json.flush();
  return text;
}

}  // namespace assay
