#pragma once

#include <functional>
#include <string>

namespace burnish {

/// Receives one line for each thing that burnish decided by itself, such as which loss to use. A line about something
/// that is probably a mistake begins with "warning: ". The wording is for people, and may change between releases.
using Notes = std::function<void(const std::string&)>;

}  // namespace burnish
