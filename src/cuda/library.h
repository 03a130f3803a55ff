#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/errors.h"

namespace burnish::cuda {

/// One of NVIDIA's libraries. None is linked, so the module loads anywhere and can say which one is missing.
/// If BURNISH_CUDA_DRIVER names a file, that stands in for them all.
class Library {
 public:
  /// `what` is how a message names it, and `remedy` what the user should do if it is missing.
  Library(const std::string& file, std::string_view what, std::string_view remedy);

  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

  /// Loads a file from this library's folder, if it is there, so that the library finds it by its bare name.
  void load_companion(const std::string& file) const;

 private:
  void* symbol(const char* name) const;

  std::string file_;
  void* handle_ = nullptr;
};

/// A function whose status is zero for success. `Owner::describe` puts any other into words.
template <class Owner, class Function>
class Entry;

template <class Owner, class Status, class... Parameters>
class Entry<Owner, Status(Parameters...)> {
 public:
  Entry(const Owner* owner, const char* name)
      : attempt(owner->library.template find<Status(Parameters...)>(name)), owner_(owner), name_(name) {}

  void operator()(Parameters... arguments) const { check(attempt(arguments...)); }
  void check(Status status) const {
    if (static_cast<int>(status) != 0) fail("{} gave {}", name_, owner_->describe(status));
  }

  Status (*const attempt)(Parameters...);

 private:
  const Owner* owner_;
  const char* name_;
};

// The headers rename some functions by macro, as cuMemAlloc to cuMemAlloc_v2, and the text must follow.
#define BURNISH_TEXT_OF(name) #name
#define BURNISH_ENTRY(Owner, name) \
  Entry<Owner, decltype(::name)> name { this, BURNISH_TEXT_OF(name) }  // NOLINT

/// A library's object, destroyed with this one.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

template <class Handle, class Create, class Destroy, class... Arguments>
Owned<Handle> create(const Create& make, const Destroy& destroy, Arguments... arguments) {
  Handle handle = nullptr;
  make(&handle, arguments...);
  return {handle, destroy.attempt};
}

/// The one table of a library's functions, which is filled at its first use and never destroyed.
template <class Table>
const Table& loaded() {
  static const Table* const table = new Table;
  return *table;
}

}  // namespace burnish::cuda
