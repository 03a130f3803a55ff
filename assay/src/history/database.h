#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace assay {

class Database;

class Statement {
 public:
  Statement(const Database& database, const char* sql);

  /// Starts the statement anew with these parameters. Text must outlive the steps that follow.
  template <typename... Values>
  Statement& with(const Values&... values) {
    reset();
    return and_with(values...);
  }

  /// Gives the parameters that come next.
  template <typename... Values>
  Statement& and_with(const Values&... values) {
    (bind(++bound_, values), ...);
    return *this;
  }

  /// False when there are no more rows.
  bool step();

  std::string_view text(int column) const;
  std::optional<int64_t> integer(int column) const;
  std::optional<double> number(int column) const;

 private:
  void reset();
  void bind(int index, std::string_view value);
  void bind(int index, int64_t value);
  void bind(int index, int value) { bind(index, int64_t{value}); }
  void bind(int index, double value);
  template <typename Value>
  void bind(int index, const std::optional<Value>& value) {
    if (value) bind(index, *value);  // else it stays NULL
  }

  const Database& database_;
  int bound_ = 0;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

/// An SQLite connection for one thread. Every failure is an InputError that names the file.
class Database {
 public:
  explicit Database(std::string path);

  void execute(const std::string& sql);
  int64_t query_integer(const char* sql) const;
  int64_t last_row() const;
  [[noreturn]] void fail() const;

  /// Runs `work` under the write lock, all or nothing.
  template <typename Work>
  void transaction(const Work& work) {
    execute("BEGIN IMMEDIATE");
    try {
      work();
      execute("COMMIT");
    } catch (...) {
      roll_back();
      throw;
    }
  }

 private:
  friend class Statement;
  void roll_back();

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace assay
