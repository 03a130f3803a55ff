#pragma once

#include <optional>

#include "burnish/c_api.h"
#include "burnish/trainer.h"

// What the C API's handles hold.

struct burnish_arrays {
  struct Entry {
    std::string name;
    burnish::DType dtype = burnish::DType::Float32;
    std::optional<burnish::Shape> shape;
    std::optional<burnish::Tensor> tensor;  // absent where it only describes a model's input or output

    static Entry of(std::string name, const burnish::Tensor& tensor);

    /// Rejects an entry that has none.
    const burnish::Tensor& contents() const;
  };

  static burnish_arrays of(const burnish::TensorMap& tensors);
  burnish::TensorMap tensors() const;

  std::vector<Entry> entries;
  burnish::TextMap texts;
};

struct burnish_model {
  burnish::Model model;
  std::string path;  // empty if it came from memory
};

struct burnish_trainer {
  burnish::Trainer trainer;
  std::string path;  // of its model
};

struct burnish_data {
  burnish::Dataset dataset;
};
