#include "graph/builder.h"
#include "tasks/detect/task_aligned.h"

// YOLOv8 and its successors: on each level one layer for the sides, and then one for the classes.
namespace burnish::tasks {
namespace {

class Yolov8 final : public TaskAlignedDetector {
 public:
  Yolov8(const Ending& ending, const std::vector<std::vector<size_t>>& levels)
      : TaskAlignedDetector({ending, levels, 1}, 0), sides_(ending, levels, 0) {
    family = "YOLOv8";
    classes = ending.layers()[levels[0][1]].channels();
    const importer::Metadata& metadata = ending.network().metadata;
    const bool is_end_to_end =
        ending.in_tail("TopK") != nullptr || (metadata.contains("end2end") && metadata.at("end2end") == "True");
    if (!is_end_to_end || ending.in_tail("NonMaxSuppression") != nullptr) return;
    // Nothing removes a second box for one object, so only one cell may learn it.
    family = "end-to-end YOLO";
    cells_for_object_ = 1;
    selection = {.most_overlap = std::nullopt, .has_one_class_each = false};
  }

  ir::Values usual_outputs(const ir::Values& raw) const override {
    const auto [boxes, scores] = decode(raw);
    ir::Values forms;
    for (const ir::Value& form : {in_centre_form(boxes), boxes}) {
      const ir::Value rows = ir::concat({form, scores}, 2);
      forms.insert(forms.end(), {ir::matrix_transpose(rows), rows});
    }
    return forms;
  }

 private:
  ir::Value class_logits(const ir::Values& raw) const override { return scoring_.rows(raw); }
  ir::Value sides(const ir::Values& raw) const override { return sides_.rows(raw); }

  Pyramid sides_;
};

}  // namespace

std::unique_ptr<Detector> yolov8_at(const Ending& ending) {
  const auto levels = ending.levels(2);
  if (levels.empty() || ending.layers()[levels[0][0]].channels() % 4 != 0) return nullptr;
  return std::make_unique<Yolov8>(ending, levels);
}

}  // namespace burnish::tasks
