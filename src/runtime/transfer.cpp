#include "runtime/transfer.h"

#include "core/device.h"
#include "core/errors.h"
#include "runtime/devices.h"

namespace burnish::runtime {

const Device* device_of(const Target& target) { return backend_for(target.device).device(); }

Array uninitialized_on(const Device* device, const Type& type) {
  return device == nullptr ? Array::uninitialized(type) : Array(type, device->allocate(type.bytes()), device);
}

Array to_device(const Array& array, const Device* device) {
  if (array.device() == device) return array;
  Array result = uninitialized_on(device, array.type());
  transfer(result, array);
  return result;
}

Array to_host(const Array& array) { return to_device(array, nullptr); }

void transfer(const Array& to, const Array& from) {
  if (to.type() != from.type()) fail("cannot copy {} to {}", to_string(from.type()), to_string(to.type()));
  if (to.device() == nullptr && from.device() == nullptr) {
    to.assign(from);
  } else if (to.device() == nullptr) {
    from.device()->download(to.data(), from.storage().get(), to.bytes());
  } else if (to.device() == from.device()) {
    to.device()->copy(to.storage().get(), from.storage().get(), to.bytes());
  } else {
    to.device()->upload(to.storage().get(), to_host(from).data(), to.bytes());
  }
}

void all_reduce(const std::vector<Arrays>& replicas) {
  if (replicas.size() < 2 || replicas[0].empty()) return;
  const Device* device = replicas[0][0].device();
  if (device == nullptr) fail("an all-reduce needs every replica to be on a GPU");
  device->all_reduce(replicas);
}

}  // namespace burnish::runtime
