#include "frameworks/report_observer.h"

#include "import/xml_readers.h"
#include "support/text.h"

namespace assay {
namespace {

std::string trimmed_text(pugi::xml_node element) { return std::string(trim(text_of(element))); }

/// Prints the assertions and messages under `parent` the way GoogleTest would.
void describe_events(pugi::xml_node parent, Transcript& transcript, int depth = 0) {
  constexpr int max_section_depth = 100;
  if (depth > max_section_depth) return;
  for (const pugi::xml_node event : parent.children()) {
    const std::string_view tag = event.name();
    const std::string type = event.attribute("type").value();
    const auto add_location = [&] {
      const pugi::xml_node located = event.attribute("filename").empty() ? parent : event;
      transcript.add_line(std::string(located.attribute("filename").value()) + ":" + located.attribute("line").value() +
                          ": Failure");
    };
    if (tag == "Expression") {
      if (event.attribute("success").as_bool()) continue;
      add_location();
      transcript.add_text(type + "(" + trimmed_text(event.child("Original")) + ")");
      transcript.add_text("  with expansion: " + trimmed_text(event.child("Expanded")));
      for (const char* detail : {"Exception", "FatalErrorCondition", "Info"}) {
        for (const pugi::xml_node child : event.children(detail)) transcript.add_text("  " + trimmed_text(child));
      }
      transcript.add_line("");
    } else if (tag == "Failure" || (tag == "Exception" && !event.attribute("crash").as_bool())) {
      add_location();
      transcript.add_text(trimmed_text(event) + "\n\n");
    } else if (tag == "Message") {
      if (contains(type, "ERROR")) add_location();
      transcript.add_text(trimmed_text(event.child("Text")));
    } else if (tag == "Info" || tag == "Warning" || tag == "Skip" || tag == "StdOut" || tag == "StdErr") {
      transcript.add_text(trimmed_text(event));
    } else if (tag == "Section" || tag == "SubCase" || tag == "OverallResult") {
      describe_events(event, transcript, depth + 1);
    }
  }
}

}  // namespace

ReportObserver::ReportObserver(Command command, std::string report_path, const std::vector<std::string>& names)
    : command_(std::move(command)), report_path_(std::move(report_path)) {
  for (size_t i = 0; i < names.size(); ++i) index_.emplace(names[i], i);
}

bool ReportObserver::read_line(std::string_view line) {
  seen_.transcript.add_line(line);
  return true;
}

std::vector<pugi::xml_node> ReportObserver::load_cases() {
  report_.load_file(report_path_.c_str());  // a crash cuts the report short, and pugixml keeps what came before
  std::vector<pugi::xml_node> cases;
  for (const pugi::xpath_node& found : report_.select_nodes("/*/TestCase | /*/*/TestCase")) {
    if (!found.node().attribute("skipped").as_bool()) cases.push_back(found.node());
  }
  return cases;
}

size_t ReportObserver::cases_begun() { return load_cases().size(); }

Observation ReportObserver::finish(const Exit& /*exit*/) {
  for (const pugi::xml_node element : load_cases()) {
    const auto [verdict, seconds] = ending_of(element);
    const auto known = index_.find(std::string(trim(element.attribute("name").value())));
    if (!index_.empty() && known == index_.end()) {
      // Catch2 ignores case, so one name can select two cases, and the other's failure is not ours.
      if (verdict == Status::Failed) seen_.exit_code_is_explained = true;
      continue;
    }
    CaseRun& run = seen_.runs.emplace_back(index_.empty() ? 0 : known->second, verdict, std::nullopt, seconds);
    describe_events(element, index_.size() > 1 ? run.transcript : seen_.transcript);
  }
  return std::move(seen_);
}

}  // namespace assay
