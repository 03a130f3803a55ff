#include "api/c/boundary.h"

#include <string>

#include "burnish/version.h"

namespace burnish::c {
namespace {

constexpr const char* kOutOfMemory = "out of memory";

thread_local std::string kept_message;
thread_local const char* last_error = "";

int failure(int status, const char* message) noexcept {
  try {
    kept_message = message;
    last_error = kept_message.c_str();
  } catch (const std::bad_alloc&) {
    last_error = kOutOfMemory;
  }
  return status;
}

}  // namespace

void set_options(const detail::options::Options& known, const char* const* list) {
  std::vector<detail::options::Given> given;
  for (; list != nullptr && *list != nullptr; ++list) {
    const std::string text = *list;
    const size_t sign = text.find('=');
    given.push_back({text.substr(0, sign)});
    if (sign != std::string::npos) given.back().values = {text.substr(sign + 1)};
  }
  detail::options::set(known, given);
}

char* text_for_caller(const std::string& text) {
  char* copy = new char[text.size() + 1];
  std::copy_n(text.c_str(), text.size() + 1, copy);
  return copy;
}

int status_of(const std::function<void()>& work) noexcept {
  try {
    work();
    return BURNISH_OK;
  } catch (const InputError& error) {
    return failure(BURNISH_BAD_INPUT, error.what());
  } catch (const std::bad_alloc&) {
    return failure(BURNISH_FAILED, kOutOfMemory);
  } catch (const std::exception& error) {
    return failure(BURNISH_FAILED, error.what());
  } catch (...) {
    return failure(BURNISH_FAILED, "the callback threw an exception");
  }
}

}  // namespace burnish::c

// NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a literal
const char* burnish_version() { return burnish::version().data(); }

void burnish_text_free(char* text) { delete[] text; }

const char* burnish_last_error() { return burnish::c::last_error; }
