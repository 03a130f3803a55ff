#pragma once

#include <string_view>

#include "history/history.h"
#include "results/results.h"
#include "support/output_file.h"

namespace assay {

/// The explorer with no data in it. It then asks the server that sent it.
std::string_view empty_page();

/// The explorer with the report in it. With the history that recorded the report as `run`, it also holds the trends
/// and the previous results of the report's own cases. It names nothing else of other runs.
void write_page(const Report& report, History* history, int64_t run, const Sink& sink);

}  // namespace assay
