#pragma once

#include <functional>
#include <string_view>

#include "burnish/c_api.h"
#include "burnish/detail/options.h"
#include "core/errors.h"

// Where calls from C come in: no exception goes out, and no null pointer goes further.
namespace burnish::c {

namespace rows = detail::options;

/// Sets options from texts such as "lr=0.01" or "resume". The list is null, or ends with null.
void set_options(const rows::Options& known, const char* const* list);

/// A copy for burnish_text_free to free.
char* text_for_caller(const std::string& text);

/// Gives the status, and keeps the message of a failure for this thread.
int status_of(const std::function<void()>& work) noexcept;

/// Keeps the std::function, which may allocate, from throwing outside the guard.
template <class Work>
int guarded(const Work& work) {
  return status_of(std::cref(work));
}

/// `name` is the parameter's.
template <class Pointer>
Pointer given(Pointer pointer, std::string_view name) {
  if (pointer == nullptr) reject("the argument '{}' is NULL", name);
  return pointer;
}

/// Gives the caller a handle to what `make` returns, or null if that fails.
template <class Handle, class Make>
int made(Handle** handle, std::string_view name, const Make& make) {
  return guarded([&] {
    *given(handle, name) = nullptr;
    *handle = new Handle(make());
  });
}

}  // namespace burnish::c
