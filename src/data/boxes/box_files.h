#pragma once

#include <filesystem>

#include "data/table.h"

// Each of these gives a table the columns "images" and "boxes", or splits that have those.
namespace burnish::data {

/// YOLO's data.yaml, COCO's JSON, or a folder that holds either or is laid out as VOC's or YOLO's. Absent for any
/// other.
std::optional<Table> read_boxes(const std::string& path, const DatasetOptions& options);

Table read_yolo_yaml(const std::filesystem::path& path, const DatasetOptions& options);
std::optional<Table> read_yolo_folder(const std::filesystem::path& folder, const DatasetOptions& options);

std::optional<Table> read_coco_file(const std::filesystem::path& path, const DatasetOptions& options);
std::optional<Table> read_coco_folder(const std::filesystem::path& folder, const DatasetOptions& options);

std::optional<Table> read_voc_folder(const std::filesystem::path& folder, const DatasetOptions& options);

}  // namespace burnish::data
