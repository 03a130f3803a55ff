#include "data/image/processor_classes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "data/image/sources.h"

namespace burnish::data {
namespace {

// Parts that classes share. In JSON a later key replaces an earlier one, and null says that a key is not read.
constexpr std::string_view kBase = R"("do_resize": true, "size": false, "default_to_square": true, "resample": 2,
    "do_center_crop": false, "crop_size": false, "do_rescale": true, "rescale_factor": 0.00392156862745098,
    "do_normalize": true, "do_pad": false, "pad_size": false)";
constexpr std::string_view kHalves = R"("image_mean": 0.5, "image_std": 0.5)";
constexpr std::string_view kImageNet = R"("image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225])";
constexpr std::string_view kReversed = R"("image_mean": [0.406, 0.456, 0.485], "image_std": [0.225, 0.224, 0.229])";
constexpr std::string_view kClip =
    R"("image_mean": [0.48145466, 0.4578275, 0.40821073], "image_std": [0.26862954, 0.26130258, 0.27577711])";
constexpr std::string_view kPlain = R"("image_mean": 0, "image_std": 1)";
constexpr std::string_view kUnnormalized = R"("do_normalize": null)";

constexpr std::string_view kDetr = R"("size": {"shortest_edge": 800, "longest_edge": 1333}, "max_size": 1333,
    "default_to_square": false, "do_center_crop": null, "do_pad": true)";

struct Row {
  std::string_view names;        // without "ImageProcessor"
  std::string_view model_types;  // that use it
  std::string_view levels, settings;
  ProcessorSteps steps = ProcessorSteps::Usual;
};

using enum ProcessorSteps;

// As in Transformers 5.17. The tests compare each class with the library's.
constexpr auto kRows = std::to_array<Row>({
    {"Beit", "beit data2vec-vision", kHalves, R"("size": 224, "resample": 3, "crop_size": 224, "do_pad": null)"},
    {"Bit CLIP ChineseCLIP", "bit dinov2 focalnet hiera clip metaclip_2 altclip chinese_clip", kClip,
     R"("size": 224, "default_to_square": false, "resample": 3, "do_center_crop": true, "crop_size": 224)"},
    {"Blip", "blip blip-2", kClip, R"("size": 384, "resample": 3)"},
    {"ConvNext", "convnext convnextv2 cvt regnet resnet", kHalves,
     R"("size": 384, "default_to_square": false, "resample": 3, "crop_pct": 0.875, "do_pad": null)", ConvNext},
    {"DeiT", "deit", kHalves, R"("size": 256, "resample": 3, "do_center_crop": true, "crop_size": 224)"},
    {"Detr ConditionalDetr DeformableDetr GroundingDino RfDetr",
     "detr table-transformer conditional_detr deformable_detr lw_detr grounding-dino rf_detr", kImageNet, kDetr},
    {"DINOv3ViT", "dinov3_vit", kImageNet, R"("size": 224)"},
    {"DPT", "dpt depth_anything", kHalves,
     R"("size": 384, "resample": 3, "keep_aspect_ratio": false, "ensure_multiple_of": 1, "size_divisor": false,
        "do_center_crop": null)",
     Dpt},
    {"EfficientNet", "efficientnet align", kHalves,
     R"("size": 346, "resample": 3, "crop_size": 289, "rescale_offset": false, "include_top": true, "do_pad": null)"},
    {"Eomt", "eomt eomt_dinov3", kImageNet,
     R"("size": {"shortest_edge": 640, "longest_edge": 640}, "default_to_square": false, "do_center_crop": null)",
     Eomt},
    {"Gemma3", "shieldgemma2", kHalves, R"("size": 224, "do_center_crop": null, "do_pad": null)"},
    {"GLPN", "glpn", kUnnormalized, R"("size_divisor": 32, "do_center_crop": null, "do_pad": null)", Glpn},
    {"Levit", "levit", kImageNet,
     R"("size": 224, "default_to_square": false, "resample": 3, "do_center_crop": true, "crop_size": 224)", Levit},
    {"MaskFormer Mask2Former", "maskformer mask2former", kImageNet,
     R"("size": {"shortest_edge": 800, "longest_edge": 1333}, "max_size": 1333, "default_to_square": false,
        "size_divisor": 32, "do_center_crop": null, "do_pad": true)"},
    {"MobileNetV1 MobileNetV2", "mobilenet_v1 mobilenet_v2", kHalves,
     R"("size": 256, "default_to_square": false, "do_center_crop": true, "crop_size": 224)"},
    {"MobileViT", "mobilevit mobilevitv2", kUnnormalized,
     R"("size": 224, "default_to_square": false, "resample": 3, "do_center_crop": true, "crop_size": 256,
        "do_flip_channel_order": true, "do_pad": null)"},
    {"OneFormer", "oneformer", kImageNet,
     R"("size": {"shortest_edge": 800, "longest_edge": 1333}, "default_to_square": false, "do_center_crop": null,
        "do_pad": true, "pad_size": null)"},
    {"OwlViT", "owlvit", kClip, R"("size": 768, "resample": 3, "crop_size": 768)"},
    {"Perceiver", "perceiver", kImageNet,
     R"("size": 224, "resample": 3, "do_center_crop": true, "crop_size": 256, "do_pad": null)", Perceiver},
    {"PoolFormer", "poolformer", kImageNet,
     R"("size": 224, "default_to_square": false, "resample": 3, "crop_pct": 0.9, "do_center_crop": true,
        "crop_size": 224)",
     PoolFormer},
    {"PPDocLayoutV2 PPDocLayoutV3", "pp_doclayout_v2 pp_doclayout_v3", kPlain, R"("size": 800, "resample": 3)",
     PaddleLayout},
    {"PPLCNet", "pp_lcnet", kReversed,
     R"("resize_short": 256, "size_divisor": 1, "do_center_crop": true, "crop_size": 224, "do_pad": null)",
     PaddleClassifier},
    {"PPOCRV5ServerDet", "pp_ocrv5_mobile_det pp_ocrv5_server_det pp_ocrv6_medium_det pp_ocrv6_small_det", kReversed,
     R"("limit_side_len": 960, "limit_type": "max", "max_side_limit": 4000, "do_center_crop": null, "do_pad": null)",
     PaddleText},
    {"Pvt", "pvt pvt_v2", kImageNet, R"("size": 224, "resample": 3)"},
    {"RTDetr", "rt_detr rt_detr_v2 d_fine deimv2", kImageNet,
     R"("size": {"height": 640, "width": 640}, "default_to_square": false, "do_center_crop": null,
        "do_normalize": false)"},
    {"Sapiens2", "sapiens2", kImageNet, R"("size": {"height": 1024, "width": 768}, "crop_size": 224)", Sapiens},
    {"Segformer", "segformer upernet", kImageNet, R"("size": 512, "do_center_crop": null, "do_pad": null)"},
    {"Siglip", "siglip", kHalves,
     R"("size": {"height": 224, "width": 224}, "default_to_square": false, "resample": 3)"},
    {"Swin2SR", "swin2sr", kUnnormalized,
     R"("do_resize": null, "do_center_crop": null, "do_pad": true, "size_divisor": 8)", Swin2Sr},
    {"TextNet", "textnet", kImageNet,
     R"("size": 640, "default_to_square": false, "size_divisor": 32, "crop_size": 224, "do_pad": null)"},
    {"Tipsv2 Tipsv2Dpt", "tipsv2 tipsv2_dpt", kPlain, R"("size": 448, "do_normalize": false)"},
    {"ViT", "vit vit_mae vit_msn dinat ijepa swiftformer swin swinv2 clipseg", kHalves, R"("size": 224)"},
    {"Yolos", "yolos", kImageNet, kDetr, Yolos},
});

// Those whose pictures become patches, clusters or a blurred square.
constexpr std::string_view kRefusedModelTypes = "donut-swin imagegpt owlv2 siglip2";

constexpr Row kUnnamed{.levels = kPlain,
                       .settings = R"("crop_pct": false, "rescale_offset": false, "include_top": false,
                                      "do_flip_channel_order": false, "size_divisor": false, "max_size": false)"};

bool lists(std::string_view words, std::string_view word) {
  return fmt::format(" {} ", words).find(fmt::format(" {} ", word)) != std::string::npos;
}

const Row& row_of(const Setting& file, const Setting& config) {
  for (const Setting& type : {file["image_processor_type"], file["feature_extractor_type"]}) {
    if (!type) continue;
    const std::string& whole = type.text();
    const std::string name = whole.substr(0, std::min(whole.find("ImageProcessor"), whole.find("FeatureExtractor")));
    const auto* row = std::ranges::find_if(kRows, [&](const Row& each) { return lists(each.names, name); });
    if (row == kRows.end()) refuse_image_setting(type, fmt::format("{:?}", whole));
    return *row;
  }
  if (!config["model_type"].is_text()) return kUnnamed;
  const std::string type = config["model_type"].text();
  if (lists(kRefusedModelTypes, type)) refuse_image_setting(config["model_type"], type);
  const auto* row = std::ranges::find_if(kRows, [&](const Row& each) { return lists(each.model_types, type); });
  return row == kRows.end() ? kUnnamed : *row;
}

}  // namespace

ProcessorClass processor_class_of(const Setting& file, const Setting& config) {
  const Row& row = row_of(file, config);
  std::string settings(row.settings);
  if (&row == &kUnnamed) {
    // Such a file was written by hand or by an early release, where a size to crop to was enough to ask for it.
    const bool crops = file["crop_size"] && file["do_center_crop"].flag_or(true);
    settings += fmt::format(R"(, "do_center_crop": {}, "default_to_square": {})", crops, !crops && !file["max_size"]);
  }
  const ProcessorSteps steps =
      &row == &kUnnamed && file["crop_pct"] ? (file["crop_size"] ? PoolFormer : ConvNext) : row.steps;
  return {steps, Setting::parse(fmt::format("{{{}, {}, {}}}", kBase, row.levels, settings), file.file())};
}

}  // namespace burnish::data
