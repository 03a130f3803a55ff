#pragma once

#include "data/boxes/labelled_box.h"
#include "tasks/detect/ending.h"
#include "tasks/task.h"

namespace burnish::tasks {

/// What each cell, anchor or query predicts: corners as [N,A,4], and a probability for each class as [N,A,C].
struct Candidates {
  ir::Value boxes, scores;
};

/// How candidates become detections.
struct Selection {
  /// Of two boxes that overlap by more, only the better is kept.
  std::optional<double> most_overlap = 0.7;
  bool suppresses_across_classes = false;

  bool has_one_class_each = true;

  /// What the graph's own NMS leaves out.
  double least_score = 0;
};

/// A last layer with a channel for each class. Its channels are `groups` times: `before` others, the classes, and
/// `after` others.
struct ClassLayer {
  size_t position = 0;  // among the ending's layers
  int64_t groups = 1, before = 0, after = 0;

  /// The odds, summed over the classes, at which new classes start.
  double prior = 1;
};

/// One family's way from the tensors of its last layers, in the ending's order, to boxes and to a loss.
class Detector {
 public:
  Detector() = default;
  Detector(const Detector&) = delete;
  Detector& operator=(const Detector&) = delete;
  virtual ~Detector() = default;

  virtual Candidates decode(const ir::Values& raw) const = 0;

  /// `truth` is [N,M,5]: each object's corners and its class, which is negative for padding.
  virtual std::vector<LossTerm> loss(const ir::Values& raw, const ir::Value& truth) const = 0;

  /// All that an export of this family may give as an output, unless it chooses among the candidates.
  virtual ir::Values usual_outputs(const ir::Values& raw) const = 0;

  virtual TrainingDefaults training_defaults(const Ending& ending) const;

  std::string family, loss_name;
  int64_t classes = 0;
  std::vector<ClassLayer> class_layers;
  Selection selection;

  /// For a model whose files do not say how its pictures are prepared.
  data::Preparation usual_preparation = data::letterbox();

  /// Its boxes are shares of the picture without its padding, and not the input's pixels.
  bool gives_shares = false;

  bool suits_mosaics = true;

  /// How many times the learning rate a layer with new classes takes.
  double new_layer_rate = 6;
};

// Each family is a file. These give null unless the last layers are laid out as that family's.
std::unique_ptr<Detector> yolov8_at(const Ending& ending);
std::unique_ptr<Detector> yolov5_at(const Ending& ending);
std::unique_ptr<Detector> yolox_at(const Ending& ending);
std::unique_ptr<Detector> picodet_at(const Ending& ending);
std::unique_ptr<Detector> detr_at(const Ending& ending);

/// The family whose layout the ending has, if the model's tail also decodes as that family does. Else null.
std::unique_ptr<Detector> detector_at(const Ending& ending);

/// One sample's objects in a `truth` array.
std::vector<data::LabelledBox> objects_in(const Array& truth, int64_t sample);

/// A row of a float32 array whose last axis holds corners.
data::Box box_at(const Array& boxes, int64_t row);
void set_box(const Array& boxes, int64_t row, const data::Box& box);

}  // namespace burnish::tasks
