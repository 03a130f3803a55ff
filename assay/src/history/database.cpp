#include "history/database.h"

#include <sqlite3.h>

#include "support/error.h"

namespace assay {

Statement::Statement(const Database& database, const char* sql)
    : database_(database), handle_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(database.handle_.get(), sql, -1, &prepared, nullptr) != SQLITE_OK) database.fail();
  handle_.reset(prepared);
}

bool Statement::step() {
  const int result = sqlite3_step(handle_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) database_.fail();
  return result == SQLITE_ROW;
}

std::string_view Statement::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(handle_.get(), column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

std::optional<int64_t> Statement::integer(int column) const {
  if (sqlite3_column_type(handle_.get(), column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_int64(handle_.get(), column);
}

std::optional<double> Statement::number(int column) const {
  if (sqlite3_column_type(handle_.get(), column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_double(handle_.get(), column);
}

void Statement::reset() {
  sqlite3_reset(handle_.get());
  sqlite3_clear_bindings(handle_.get());
  bound_ = 0;
}

void Statement::bind(int index, std::string_view value) {
  sqlite3_bind_text64(handle_.get(), index, value.data(), value.size(), SQLITE_STATIC, SQLITE_UTF8);
}

void Statement::bind(int index, int64_t value) { sqlite3_bind_int64(handle_.get(), index, value); }

void Statement::bind(int index, double value) { sqlite3_bind_double(handle_.get(), index, value); }

Database::Database(std::string path) : path_(std::move(path)), handle_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
  const int result = sqlite3_open_v2(path_.c_str(), &opened, flags, nullptr);
  handle_.reset(opened);
  if (result != SQLITE_OK) fail();
  constexpr int timeout_milliseconds = 60'000;  // for another run that is recording
  sqlite3_busy_timeout(opened, timeout_milliseconds);
}

void Database::execute(const std::string& sql) {
  if (sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

int64_t Database::query_integer(const char* sql) const {
  Statement statement(*this, sql);
  return statement.step() ? statement.integer(0).value_or(0) : 0;
}

int64_t Database::last_row() const { return sqlite3_last_insert_rowid(handle_.get()); }

void Database::roll_back() { sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

void Database::fail() const {
  throw InputError(path_ + ": cannot use it as the history: " + sqlite3_errmsg(handle_.get()) +
                   ". Name another file with --history.");
}

}  // namespace assay
