#pragma once

#include <pugixml.hpp>
#include <string>
#include <unordered_map>
#include <vector>

#include "frameworks/native.h"

namespace assay {

/// Follows Catch2 and doctest, which write much the same XML to a file as they go. Their consoles do not say which
/// cases ran.
class ReportObserver : public Observer {
 public:
  struct Ending {
    std::optional<Status> verdict;
    std::optional<double> seconds;
  };

  Command command() const override { return command_; }
  bool read_line(std::string_view line) override;
  size_t cases_begun() override;
  Observation finish(const Exit& exit) override;

 protected:
  /// `names` are the cases' names as the report will give them. With none, any case is the one asked for.
  ReportObserver(Command command, std::string report_path, const std::vector<std::string>& names);

  virtual Ending ending_of(pugi::xml_node test_case) const = 0;

 private:
  std::vector<pugi::xml_node> load_cases();

  Command command_;
  std::string report_path_;
  std::unordered_map<std::string, size_t> index_;
  pugi::xml_document report_;
  Observation seen_;
};

}  // namespace assay
