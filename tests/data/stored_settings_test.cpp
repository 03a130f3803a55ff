// What tuned models store. The texts here are those of version 1: never change them.
#include <gmock/gmock.h>

#include "burnish/error.h"
#include "data/image/preparation.h"
#include "data/tokenizer/checksum.h"
#include "data/tokenizer/tokenizer_settings.h"

namespace burnish::data {
namespace {

constexpr std::string_view kStoredPreparation =
    R"({"version":1,"channels":3,"centre_share":0.875,"resize":"shorter_side","resize_height":1,"resize_width":2,)"
    R"("shorter_side":256,"longer_side":400,"size_rounding":"nearest","size_multiple":4,"multiple_rounding":"down",)"
    R"("filter":"bicubic","antialias":false,"height":224,"width":192,"pad_multiple":8,"least_padding":1,)"
    R"("anchor":"top_left","crop_rounding":"up","padding":"mirror","pad_colour":[1,2,3],"scale":0.00392156862745098,)"
    R"("mean":[0.485,0.456,0.406],"std":[0.229,0.224,0.225],"bgr":true,"whole_numbers":false,"reduces_labels":true})";

constexpr std::string_view kStoredTokenizerSettings =
    R"({"version":1,"padding_id":1,"pads_left":true,"truncates_left":false,"usual_length":128,"positions":512,)"
    R"("first_position":2,"lowercases_text":true,"lowercases":false,"strips_accents":null,"splits_ideographs":true,)"
    R"("adds_prefix_space":null,"end_ids":[2,0]})";

TEST(StoredPreparation, Version1Opens) {
  const Preparation expected{.centre_share = 0.875,
                             .resize = Resize::ShorterSide,
                             .target = {1, 2},
                             .shorter_side = 256,
                             .longer_side = 400,
                             .size_rounding = Rounding::Nearest,
                             .size_multiple = 4,
                             .multiple_rounding = Rounding::Down,
                             .filter = Filter::Bicubic,
                             .antialias = false,
                             .canvas = {224, 192},
                             .pad_multiple = 8,
                             .least_padding = 1,
                             .anchor = Anchor::TopLeft,
                             .crop_rounding = Rounding::Up,
                             .padding = Padding::Mirror,
                             .pad_colour = {1, 2, 3},
                             .mean = {0.485, 0.456, 0.406},
                             .deviation = {0.229, 0.224, 0.225},
                             .is_bgr = true,
                             .reduces_labels = true};
  EXPECT_EQ(preparation_from(Setting::parse(kStoredPreparation, "recipe")), expected);
}

TEST(StoredPreparation, ABadFieldIsNamed) {
  const auto changes =
      std::to_array<std::array<std::string, 3>>({{R"("version":1)", R"("version":2)", "upgrade"},
                                                 {R"("channels":3)", R"("channels":2)", "'channels'"},
                                                 {":256", ":0", "'shorter_side'"},
                                                 {":224", ":1e9", "'height'"},
                                                 {":192", ":0", "'width'"},
                                                 {R"(multiple":4)", R"(multiple":0)", "'size_multiple'"},
                                                 {"bicubic", "sharp", "'filter'"},
                                                 {"0.485,", "", "'mean'"},
                                                 {"0.485", "Infinity", "'mean[0]'"},
                                                 {"0.229", "0", "'std'"},
                                                 {R"("bgr":true,)", "", "'bgr'"},
                                                 {R"("bgr")", R"("gamma":2,"bgr")", "'gamma'"}});
  for (const auto& [before, after, phrase] : changes) {
    std::string text(kStoredPreparation);
    text.replace(text.find(before), before.size(), after);
    EXPECT_THAT([&] { preparation_from(Setting::parse(text, "recipe")); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr(phrase)));
  }
}

TEST(StoredTokenizer, Version1Opens) {
  const TokenizerSettings expected{.padding_id = 1,
                                   .pads_left = true,
                                   .usual_length = 128,
                                   .positions = 512,
                                   .first_position = 2,
                                   .lowercases_text = true,
                                   .lowercases = false,
                                   .splits_ideographs = true,
                                   .end_ids = {2, 0}};
  EXPECT_EQ(tokenizer_settings_from(Setting::parse(kStoredTokenizerSettings, "recipe")), expected);
}

TEST(StoredTokenizer, TheChecksumStaysTheSame) {
  const Setting file =
      Setting::parse(R"({"model": {"vocab": [["é", -1.1], ["b", 0]], "byte_fallback": true, "unk_id": null}})", "a");
  EXPECT_EQ(tokenizer_checksum(file), "13bff6bb1bf61aa5");
}

}  // namespace
}  // namespace burnish::data
