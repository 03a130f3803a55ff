#pragma once

#include <cstring>
#include <map>

#include "cudnn_context.h"

namespace simulator {

/// An object of cuDNN's graph interface.
struct Descriptor {
  cudnnBackendDescriptorType_t type;
  std::map<cudnnBackendAttributeName_t, std::string> attributes;
  bool is_final = false;
  cudnnBackendDescriptor_t twin = nullptr;  // in the real cuDNN, if that is asked too

  template <class T>
  std::vector<T> all(cudnnBackendAttributeName_t name) const {
    require(attributes.contains(name), "a descriptor lacks attribute " + std::to_string(name));
    const std::string& bytes = attributes.at(name);
    std::vector<T> values(bytes.size() / sizeof(T));
    std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
    return values;
  }
  template <class T>
  T one(cudnnBackendAttributeName_t name) const {
    return all<T>(name).at(0);
  }
  const Descriptor& part(cudnnBackendAttributeName_t name) const { return *one<Descriptor*>(name); }
};

/// Checks a launch of an operation graph, and gives the work that computes it.
Work bind_graph(int device, const Descriptor& graph, const Descriptor& variant_pack);

}  // namespace simulator
