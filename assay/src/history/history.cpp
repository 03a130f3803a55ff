#include "history/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "import/readers.h"
#include "report/json_report.h"
#include "support/error.h"
#include "support/times.h"

namespace assay {
namespace {

// A change that older releases would misread needs a higher version and a migration. Any change needs a new fixture.
constexpr int format_version = 1;
constexpr int application_id = 0x61737379;  // "assy"

constexpr const char* schema = R"(
CREATE TABLE runs (id INTEGER PRIMARY KEY, recorded REAL NOT NULL, title TEXT NOT NULL,
                   passed INTEGER NOT NULL, failed INTEGER NOT NULL, skipped INTEGER NOT NULL);
CREATE TABLE targets (id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, name TEXT NOT NULL,
                      status TEXT NOT NULL, started REAL, seconds REAL,
                      first_case INTEGER NOT NULL, last_case INTEGER NOT NULL);
CREATE INDEX targets_by_name ON targets (name, run);
CREATE INDEX targets_by_run ON targets (run);
-- A target's cases have consecutive ids, so this table, the only large one, needs no index.
-- details is the case as in the JSON report, or NULL for a plain pass.
CREATE TABLE cases (id INTEGER PRIMARY KEY, name TEXT NOT NULL, status TEXT NOT NULL, shard INTEGER, worker INTEGER,
                    started REAL, seconds REAL, parameters TEXT, details TEXT);
)";

// Release 0.1.0 wrote no such table, and promised to delete nothing. So a history without it has no size limit.
constexpr const char* settings_schema = "CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value NOT NULL);";

Status status_in(const Statement& row, int column) { return parse_status(row.text(column)).value_or(Status::Failed); }

Case case_in(const Statement& row, History::Detail detail) {
  if (detail == History::Detail::Everything && !row.text(7).empty()) return read_case_json(row.text(7));
  Case test;
  test.name = row.text(0);
  test.status = status_in(row, 1);
  test.seconds = row.number(5);
  if (detail == History::Detail::VerdictsOnly) return test;
  test.shard = row.integer(2);
  test.worker = row.integer(3);
  test.started = row.number(4);
  test.parameters = row.text(6);
  return test;
}

/// Many rows to a statement, which SQLite takes much faster than one by one.
void add_cases(const Database& database, std::span<const Case> cases) {
  constexpr size_t max_rows = 64;
  std::optional<Statement> insert;
  std::vector<std::optional<std::string>> details;
  for (; !cases.empty(); cases = cases.subspan(details.size())) {
    if (const size_t rows = std::min(cases.size(), max_rows); rows != details.size()) {
      details.resize(rows);
      std::string sql = "INSERT OR FAIL INTO cases VALUES ";
      for (size_t i = 0; i < rows; ++i) sql.append(i == 0 ? "" : ",").append("(NULL, ?, ?, ?, ?, ?, ?, ?, ?)");
      insert.emplace(database, sql.c_str());
    }
    insert->with();
    for (size_t i = 0; i < details.size(); ++i) {
      const Case& test = cases[i];
      details[i] = test.status == Status::Passed ? std::nullopt : std::optional(case_to_json(test));
      insert->and_with(test.name, status_name(test.status), test.shard, test.worker, test.started, test.seconds,
                       test.parameters, details[i]);
    }
    insert->step();
  }
}

}  // namespace

History::History(const std::string& path) : database_(path) {
  const auto is_blank = [&] { return database_.query_integer("SELECT count(*) FROM sqlite_master") == 0; };
  if (is_blank()) {
    database_.transaction([&] {
      if (!is_blank()) return;  // another run came first
      database_.execute(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {};", schema, application_id,
                                    format_version));
      set_size_limit(default_size_limit);
    });
  }
  if (database_.query_integer("PRAGMA application_id") != application_id) {
    throw InputError(path + ": this database is not an assay history. Name another file with --history.");
  }
  if (const int64_t version = database_.query_integer("PRAGMA user_version"); version != format_version) {
    throw InputError(fmt::format("{}: this history has format {}, and this assay reads {}. Use a newer assay.", path,
                                 version, format_version));
  }
}

int64_t History::record(const Report& report, const std::string& title) {
  int64_t run = 0;
  database_.transaction([&] {
    const Totals totals = report.totals();
    Statement(database_, "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?)")
        .with(now(), title, static_cast<int64_t>(totals.passed), static_cast<int64_t>(totals.failed),
              static_cast<int64_t>(totals.skipped))
        .step();
    run = database_.last_row();
    int64_t last_case = database_.query_integer("SELECT last_case FROM targets ORDER BY id DESC LIMIT 1");
    Statement add_target(database_, "INSERT INTO targets VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)");
    for (const Target& target : report.targets) {
      const int64_t first_case = last_case + 1;
      last_case += static_cast<int64_t>(target.cases.size());
      add_target
          .with(run, target.name, status_name(target.status()), target.started, target.seconds, first_case, last_case)
          .step();
      add_cases(database_, target.cases);
    }
    delete_old_runs(std::nullopt);
  });
  return run;
}

std::optional<int64_t> History::size_limit() {
  if (database_.query_integer("SELECT count(*) FROM sqlite_master WHERE name = 'settings'") == 0) return std::nullopt;
  const int64_t bytes = database_.query_integer("SELECT value FROM settings WHERE name = 'max_bytes'");
  return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

void History::set_size_limit(int64_t bytes) {
  database_.execute(fmt::format("{} REPLACE INTO settings VALUES ('max_bytes', {})", settings_schema, bytes));
}

int64_t History::size() {
  return (database_.query_integer("PRAGMA page_count") - database_.query_integer("PRAGMA freelist_count")) *
         database_.query_integer("PRAGMA page_size");
}

int64_t History::delete_old_runs(std::optional<int64_t> kept_runs) {
  const std::optional<int64_t> limit = size_limit();
  const int64_t runs = database_.query_integer("SELECT count(*) FROM runs");
  int64_t left = runs;
  // The newest always stays, so no run's number is ever used again.
  for (; left > 1 && (left > kept_runs.value_or(left) || (limit && size() > *limit)); --left) {
    database_.execute(R"(
DELETE FROM cases WHERE id <= (SELECT max(last_case) FROM targets WHERE run = (SELECT min(id) FROM runs));
DELETE FROM targets WHERE run = (SELECT min(id) FROM runs);
DELETE FROM runs WHERE id = (SELECT min(id) FROM runs);)");
  }
  return runs - left;
}

int64_t History::prune(std::optional<int64_t> kept_runs, std::optional<int64_t> new_size_limit) {
  int64_t deleted = 0;
  database_.transaction([&] {
    if (new_size_limit) set_size_limit(*new_size_limit);
    deleted = delete_old_runs(kept_runs);
  });
  database_.execute("VACUUM");
  return deleted;
}

std::optional<Report> History::load(int64_t run, Detail detail) {
  if (!Statement(database_, "SELECT 1 FROM runs WHERE id = ?").with(run).step()) return std::nullopt;
  Statement targets(
      database_, "SELECT name, status, started, seconds, first_case, last_case FROM targets WHERE run = ? ORDER BY id");
  Statement cases(database_,
                  "SELECT name, status, shard, worker, started, seconds, parameters, details FROM cases "
                  "WHERE id BETWEEN ? AND ? ORDER BY id");
  Report report;
  for (targets.with(run); targets.step();) {
    Target& target = report.targets.emplace_back();
    target.name = targets.text(0);
    target.stated_status = status_in(targets, 1);
    target.started = targets.number(2);
    target.seconds = targets.number(3);
    for (cases.with(targets.integer(4), targets.integer(5)); cases.step();)
      target.cases.push_back(case_in(cases, detail));
  }
  return report;
}

std::vector<RunSummary> History::runs() {
  std::vector<RunSummary> result;
  Statement rows(database_, "SELECT id, recorded, title, passed, failed, skipped FROM runs ORDER BY id DESC");
  while (rows.step()) {
    const auto count = [&](int column) { return static_cast<size_t>(rows.integer(column).value_or(0)); };
    result.push_back({.id = rows.integer(0).value_or(0),
                      .recorded = rows.number(1).value_or(0),
                      .title = std::string(rows.text(2)),
                      .totals = {count(3), count(4), count(5)}});
  }
  return result;
}

std::set<int64_t> History::runs_like(int64_t run) {
  std::set<int64_t> runs;
  Statement rows(database_, "SELECT DISTINCT run FROM targets WHERE name IN (SELECT name FROM targets WHERE run = ?)");
  for (rows.with(run); rows.step();) runs.insert(rows.integer(0).value_or(0));
  return runs;
}

std::vector<std::string> History::target_names() {
  std::vector<std::string> names;
  Statement rows(database_, "SELECT DISTINCT name FROM targets ORDER BY name");
  while (rows.step()) names.emplace_back(rows.text(0));
  return names;
}

Samples History::samples(const std::string& target, int window) {
  Statement runs(database_,
                 "SELECT * FROM (SELECT run, first_case, last_case FROM targets WHERE name = ? "
                 "ORDER BY run DESC LIMIT ?) ORDER BY run");
  Statement cases(database_, "SELECT name, status, seconds FROM cases WHERE id BETWEEN ? AND ?");
  Samples result;
  for (runs.with(target, window); runs.step();) {
    const int64_t run = runs.integer(0).value_or(0);
    for (cases.with(runs.integer(1), runs.integer(2)); cases.step();) {
      const Sample sample{.run = run, .status = status_in(cases, 1), .seconds = cases.number(2)};
      if (is_skip(sample.status)) continue;
      std::vector<Sample>& series = result[std::string(cases.text(0))];
      if (series.empty() || series.back().run != run) {
        series.push_back(sample);
      } else if (is_failure(sample.status)) {
        series.back() = sample;  // a name that a report repeats has failed if any such case did
      }
    }
  }
  return result;
}

}  // namespace assay
