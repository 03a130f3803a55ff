#pragma once

#include <string>
#include <vector>

namespace usage {

using Words = std::vector<std::string>;

/// The program or one of its commands, as it was declared. CLI11 takes long to compile, so program.cpp alone reads it.
struct Outline {
  struct Option {
    Words names;        // "-j" and "--jobs"; none for a positional argument
    std::string value;  // "FILE"; empty for a flag
    Words choices;
    std::string help, heading;
    bool is_required = false;
    bool repeats = false;
  };

  std::string name;
  std::string words;  // "burnish checkpoint list"
  std::string purpose, example;
  std::vector<Option> options;
  std::vector<Outline> commands;
  bool runs_by_itself = false;  // although it has commands
};

/// "burnish run MODEL --data PATH --out FILE [OPTIONS]".
std::string synopsis(const Outline& command);

std::string help_for(const Outline& command);

/// `shell` is bash, zsh or fish.
std::string completion_for(const Outline& program, const std::string& shell);

}  // namespace usage
