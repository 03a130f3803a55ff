#pragma once

#include "data/boxes/scene.h"
#include "tasks/detect/detector.h"
#include "tasks/detect/object_classes.h"

// A detector's data: from pictures and boxes to its inputs and its truth.
namespace burnish::tasks {

/// The context of a detector's loader.
struct Scenes {
  data::Images images;

  /// With the model's classes. Null for data that is only predicted on.
  std::function<std::vector<data::LabelledBox>(int64_t row)> objects;

  data::Preparation preparation;
};

/// Null if the table has none.
const data::Column* boxes_in(const data::Table& table);

/// Rejects a table with no boxes, and says what it may be.
const data::Column& required_boxes(const data::Table& table);

/// To train, it has one size: that of a usual picture, where the model leaves it free.
data::ResolvedPreparation preparation_for(const Job& job, const Detector& detector);

/// Those that the options name, or else the detector's.
data::SceneChanges changes_for(const DatasetOptions& options, const Detector& detector, const ObjectClasses& classes);

/// Its targets are "size", which is each picture's height and width, and the "truth" of `Detector::loss`.
feed::Loader load_scenes(const data::Table& table, Purpose purpose, const feed::Request& request,
                         const data::Preparation& preparation, const Detector& detector, const ObjectClasses& classes);

}  // namespace burnish::tasks
