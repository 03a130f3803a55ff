#include "results/redaction.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "support/paths.h"
#include "support/text.h"

namespace assay {
namespace {

constexpr size_t min_secret_bytes = 6;
constexpr size_t min_secret_bytes_in_names = 16;
constexpr std::string_view hidden_folder = "...";

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

bool is_name_character(char c) { return is_word_character(c) || c == '-' || c == '.' || (c & 0x80) != 0; }

std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

/// "/tmp" and "/home" tell nothing about a user.
bool is_below_top_level(const std::string& path) { return path.find('/', 1) != std::string::npos; }

bool is_system_path(std::string_view path) {
  take_prefix(path, "/");
  const std::string_view top = take_until(path, '/');
  return top == "usr" || top == "bin" || top == "etc" || top == "dev" || top == "proc" || top == "sys" ||
         top.starts_with("lib");
}

/// Whether the slash that follows `before` starts an absolute path.
bool starts_path(std::string_view before) {
  if (before.empty() || before.ends_with("file://") || before.ends_with("-I") || before.ends_with("-L")) return true;
  return !is_name_character(before.back()) && before.back() != '/' && before.back() != '~';
}

bool names_credential(std::string_view name) {
  const std::string lower = lower_case(name);
  for (const std::string_view word : split(lower, '_')) {
    for (const char* ending : {"token", "secret", "password", "passwd", "passphrase", "credential", "credentials",
                               "key", "auth", "authorization", "cookie", "webhook"}) {
      if (word.ends_with(ending)) return true;
    }
    if (word == "pass" || word == "pat" || word == "pwd" || word == "secrets") return true;
  }
  return false;
}

/// Masks the secret where it stands as a word, and its start where a message was cut short with "...".
void mask(std::string& text, std::string_view secret) {
  const std::string_view start = secret.substr(0, 8);
  std::string result;
  size_t done = 0;
  for (size_t at = text.find(start); at != std::string::npos; at = text.find(start, std::max(at + 1, done))) {
    const std::string_view rest = std::string_view(text).substr(at);
    const size_t length = std::ranges::mismatch(rest, secret).in1 - rest.begin();
    if (length < secret.size() && !rest.substr(length).starts_with("...")) continue;
    const bool in_word =
        (at > 0 && is_word_character(text[at - 1])) || (length < rest.size() && is_word_character(rest[length]));
    if (in_word && secret.size() < min_secret_bytes_in_names) continue;
    result.append(text, done, at - done) += "***";
    done = at + length;
  }
  if (done > 0) text = std::move(result.append(text, done));
}

}  // namespace

Redactor::Redactor() {
  const std::string current = absolute_path(".");
  add_folder(current, ".");
  if (const std::string typed = environment_value("PWD"); is_same_file(typed, ".")) add_folder(typed, ".");
  if (const std::string home = environment_value("HOME"); home.starts_with('/')) {
    add_folder(absolute_path(home), "~");
    add_folder(resolve_path(home), "~");
  }
  std::string way_up = "..";
  for (std::string folder = parent_of(current); is_below_top_level(folder); folder = parent_of(folder)) {
    add_folder(folder, way_up);
    way_up += "/..";
  }
  const std::string temporary = environment_value("TMPDIR").empty() ? "/tmp" : environment_value("TMPDIR");
  add_path(temporary + "/file");
  if (const passwd* user = getpwuid(getuid())) add_path(temporary + "/pytest-of-" + user->pw_name + "/file");
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string_view value = *entry;
    const std::string_view name = take_until(value, '=');
    add_variable(name, value);
  }
}

void Redactor::add_folder(const std::string& folder, const std::string& replacement) {
  if (folder.size() > 1 && folders_.try_emplace(folder, replacement).second) folder_lengths_.insert(folder.size());
}

void Redactor::add_path(const std::string& path) {
  for (const std::string& whole : {absolute_path(path), resolve_path(path)}) {
    std::string_view replacement = hidden_folder;
    match_folder(whole, replacement);
    if (replacement != hidden_folder || is_system_path(whole)) continue;  // it has a relative name already
    for (std::string folder = parent_of(whole); is_below_top_level(folder); folder = parent_of(folder)) {
      add_folder(folder, std::string(hidden_folder));
    }
  }
}

void Redactor::add_variable(std::string_view name, std::string_view value) {
  if (value.starts_with('/') && file_exists(std::string(value))) return;  // where a key is kept, and not the key
  if (names_credential(name)) {
    for (const std::string_view line : split(value, '\n')) {
      if (trim(line).size() >= min_secret_bytes) secrets_.emplace(trim(line));
    }
  }
  // scheme://user:password@host
  if (const size_t scheme = value.find("://"); scheme != std::string_view::npos) {
    value.remove_prefix(scheme + 3);
    const std::string_view authority = take_until(value, '/');
    if (!contains(authority, "@")) return;
    const std::string_view user = authority.substr(0, authority.rfind('@'));
    const std::string_view password = user.substr(user.find(':') + 1);
    if (password.size() >= min_secret_bytes) secrets_.emplace(password);
  }
}

/// The length of the longest private folder that starts the text, or 0.
size_t Redactor::match_folder(std::string_view text, std::string_view& replacement) const {
  const auto ends_name = [&](size_t at) {
    if (at < text.size() && text[at] == '.') ++at;  // a sentence may end with the folder
    return at == text.size() || !is_name_character(text[at]);
  };
  for (const size_t length : folder_lengths_) {
    if (length > text.size() || !ends_name(length)) continue;
    if (const auto found = folders_.find(text.substr(0, length)); found != folders_.end()) {
      replacement = found->second;
      return length;
    }
  }
  // The home folders of the machine that wrote an imported log.
  std::string_view rest = text;
  if (!take_prefix(rest, "/home/") && !take_prefix(rest, "/Users/")) return 0;
  const size_t end = std::ranges::find_if_not(rest, is_name_character) - rest.begin();
  if (end == 0 || !rest.substr(end).starts_with('/')) return 0;
  replacement = "~";
  return text.size() - rest.size() + end;
}

/// The length of the path's first two folders if this machine has them, or 0.
size_t Redactor::match_local_folder(std::string_view text) const {
  constexpr size_t max_bytes = 512;
  text = text.substr(0, max_bytes);
  size_t end = 0;
  for (int level = 0; level < 2; ++level) {
    const size_t start = end + 1;
    end = std::find_if_not(text.begin() + start, text.end(), is_name_character) - text.begin();
    if (end == start || end == text.size() || text[end] != '/') return 0;
  }
  const std::string_view folder = text.substr(0, end);
  auto known = exists_here_.find(folder);
  if (known == exists_here_.end()) known = exists_here_.emplace(folder, is_folder(std::string(folder))).first;
  return known->second && !is_system_path(folder) ? end : 0;
}

void Redactor::shorten_paths(std::string& text, bool also_unknown) const {
  const std::string_view view = text;
  std::string result;
  size_t done = 0;
  for (size_t at = view.find('/'); at != std::string_view::npos; at = view.find('/', std::max(at + 1, done))) {
    if (!starts_path(view.substr(0, at))) continue;
    std::string_view replacement = hidden_folder;
    size_t length = match_folder(view.substr(at), replacement);
    if (length == 0 && also_unknown) length = match_local_folder(view.substr(at));
    if (length == 0) continue;
    if (replacement == "." && at + length + 1 < view.size() && view[at + length] == '/' &&
        is_name_character(view[at + length + 1])) {
      replacement = "";
      ++length;
    }
    result.append(view.substr(done, at - done)).append(replacement);
    done = at + length;
  }
  if (done > 0) text = std::move(result.append(view.substr(done)));
}

void Redactor::redact_name(std::string& name) const {
  for (const std::string& secret : secrets_) {
    if (secret.size() >= min_secret_bytes_in_names) mask(name, secret);
  }
  shorten_paths(name, false);
}

void Redactor::redact(std::string& text) const {
  if (text.empty()) return;
  for (const std::string& secret : secrets_) mask(text, secret);
  shorten_paths(text, true);
}

void Redactor::redact(Case& test) const {
  redact_name(test.name);
  redact(test.parameters);
  if (test.output) redact(*test.output);
  for (Attempt& attempt : test.attempts) redact(attempt.output);
  for (KernelUse& kernel : test.kernels) {
    for (std::string* text : {&kernel.name, &kernel.implementation, &kernel.problem}) redact(*text);
  }
  if (!test.has_diagnosis()) return;
  Diagnosis& diagnosis = test.edit_diagnosis();
  redact(diagnosis.kernel);
  for (const auto& [key, member] : optional_diagnosis_fields) redact(diagnosis.*member);
  for (std::string& name : diagnosis.poisoned_by) redact_name(name);
  for (auto& [name, value] : diagnosis.properties) redact(value);
  for (Attachment& attachment : diagnosis.attachments) redact(attachment.text);
}

void Redactor::redact(Report& report) const {
  for (Target& target : report.targets) {
    redact_name(target.name);
    for (Case& test : target.cases) redact(test);
  }
}

}  // namespace assay
