#include "spelling.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

namespace usage {
namespace {

// "--Batch_Size" gives "batch-size".
std::string plain(const std::string& word) {
  std::string letters = word.substr(std::min(word.find_first_not_of('-'), word.size()));
  for (char& letter : letters) {
    letter = letter == '_' ? '-' : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return letters;
}

// "learning-rate" gives "lr".
std::string initials(const std::string& word) {
  std::string letters;
  for (size_t i = 0; i < word.size(); ++i) {
    if (i == 0 || word[i - 1] == '-') letters += word[i];
  }
  return letters;
}

// Damerau-Levenshtein: an edit adds, drops or changes a letter, or swaps two neighbours.
size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector edits(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& least = edits[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      least = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        least = std::min(least, edits[i - 2][j - 2] + 1);
      }
    }
  }
  return edits[a.size()][b.size()];
}

// Less is more alike.
std::optional<size_t> distance(const std::string& word, const std::string& candidate) {
  const auto holds = [](const std::string& whole, const std::string& part) {
    return (part.size() >= 3 && whole.starts_with(part)) || whole.ends_with("-" + part) ||
           (part.size() >= 2 && initials(whole) == part);
  };
  const size_t edits = edit_distance(word, candidate);
  const bool is_like = edits <= (std::max(word.size(), candidate.size()) + 1) / 4;
  const bool begins = !word.empty() && candidate.starts_with(word);
  return is_like || begins || holds(word, candidate) || holds(candidate, word) ? std::optional(edits) : std::nullopt;
}

}  // namespace

std::string likeliest(const std::string& word, const std::vector<std::string>& candidates) {
  std::string best;
  std::optional<size_t> least;
  for (const std::string& candidate : candidates) {
    const std::optional<size_t> far = distance(plain(word), plain(candidate));
    if (far && (!least || *far < *least)) {
      best = candidate;
      least = far;
    }
  }
  return best;
}

std::string alternatives(const std::vector<std::string>& words) {
  if (words.size() < 2) return fmt::format("{}", fmt::join(words, ""));
  return fmt::format("{} or {}", fmt::join(words.begin(), words.end() - 1, ", "), words.back());
}

}  // namespace usage
