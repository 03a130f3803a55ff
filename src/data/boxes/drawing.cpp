#include "data/boxes/drawing.h"

#include <cctype>
#include <cmath>
#include <ranges>

#include "data/boxes/scene.h"

namespace burnish::data {
namespace {

// Each letter has a blank column after it.
constexpr int64_t kLetterWidth = 6, kLetterHeight = 7, kLettersInRow = 16;
constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 .-_/'()+,:#";

// clang-format off
constexpr std::array<std::string_view, 3 * kLetterHeight> kLetterShapes{
    " ###  ####   #### ####  ##### #####  #### #   #  ###      # #   # #     #   # #   #  ###  #### ",
    "#   # #   # #     #   # #     #     #     #   #   #       # #  #  #     ## ## ##  # #   # #   #",
    "#   # #   # #     #   # #     #     #     #   #   #       # # #   #     # # # ##  # #   # #   #",
    "##### ####  #     #   # ####  ####  #  ## #####   #       # ##    #     #   # # # # #   # #### ",
    "#   # #   # #     #   # #     #     #   # #   #   #       # # #   #     #   # #  ## #   # #    ",
    "#   # #   # #     #   # #     #     #   # #   #   #   #   # #  #  #     #   # #  ## #   # #    ",
    "#   # ####   #### ####  ##### #      ###  #   #  ###   ###  #   # ##### #   # #   #  ###  #    ",

    " ###  ####   #### ##### #   # #   # #   # #   # #   # #####  ###    #    ###  ####  #  #  #####",
    "#   # #   # #       #   #   # #   # #   # #   # #   #     # #   #  ##   #   #     # #  #  #    ",
    "#   # #   # #       #   #   # #   # #   #  # #   # #     #  #   # # #       #     # #  #  #    ",
    "#   # ####   ###    #   #   #  # #  #   #   #     #     #   # # #   #     ##   ###  ##### #### ",
    "# # # #  #      #   #   #   #  # #  # # #  # #    #    #    #   #   #    #        #    #      #",
    "#  #  #   #     #   #   #   #  # #  ## ## #   #   #   #     #   #   #   #         #    #      #",
    " ## # #   # ####    #    ###    #   #   # #   #   #   #####  ###  ##### ##### ####     #  #### ",

    " ###  #####  ###   ###                              #   #      #   #                       # # ",
    "#         # #   # #   #                            #    #     #     #     #           #    # # ",
    "#        #  #   # #   #                            #         #       #    #               #####",
    "####     #   ###   ####              ###          #          #       #  #####              # # ",
    "#   #   #   #   #     #                          #           #       #    #               #####",
    "#   #   #   #   #     #                          #            #     #     #     #     #    # # ",
    " ###    #    ###   ###          #         ##### #              #   #           #           # # ",
};
// clang-format on

// All are dark enough for white letters.
constexpr std::array<Colour, 10> kBoxColours{{{0, 90, 220},
                                              {210, 30, 40},
                                              {0, 135, 60},
                                              {150, 50, 200},
                                              {205, 100, 0},
                                              {0, 130, 145},
                                              {205, 40, 140},
                                              {110, 115, 0},
                                              {125, 75, 45},
                                              {70, 75, 110}}};

size_t place_among_letters(char letter) {
  return kLetters.find(static_cast<char>(std::toupper(static_cast<unsigned char>(letter))));
}

void fill(Picture& picture, int64_t top, int64_t left, int64_t height, int64_t width, Colour colour) {
  const int64_t begin = std::max<int64_t>(left, 0), end = std::min(left + width, picture.width);
  for (int64_t y = std::max<int64_t>(top, 0); begin < end && y < std::min(top + height, picture.height); ++y)
    std::fill(picture.row<Colour>(y) + begin, picture.row<Colour>(y) + end, colour);
}

// Above the box where there is room, and else inside it. `dot` is the side of a letter's dots.
void draw_caption(Picture& picture, const CaptionedBox& object, int64_t dot) {
  const int64_t height = (kLetterHeight + 2) * dot, width = (std::ssize(object.caption) * kLetterWidth + 1) * dot;
  const int64_t edge = std::llround(object.box.y0);
  const int64_t top = edge >= height ? edge - height : edge;
  int64_t left = std::max<int64_t>(std::min<int64_t>(std::llround(object.box.x0), picture.width - width), 0);
  fill(picture, top, left, height, width, kBoxColours[object.label % kBoxColours.size()]);
  for (const char letter : object.caption) {
    const size_t place = place_among_letters(letter);
    for (int64_t y = 0; place != std::string_view::npos && y < kLetterHeight; ++y) {
      const std::string_view dots =
          kLetterShapes[place / kLettersInRow * kLetterHeight + y].substr(place % kLettersInRow * kLetterWidth);
      for (int64_t x = 0; x + 1 < kLetterWidth; ++x) {
        if (dots[x] == '#') fill(picture, top + (y + 1) * dot, left + (x + 1) * dot, dot, dot, {255, 255, 255});
      }
    }
    left += kLetterWidth * dot;
  }
}

}  // namespace

bool can_be_drawn(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return place_among_letters(letter) != std::string_view::npos; });
}

Picture with_boxes(Picture picture, std::span<const CaptionedBox> boxes) {
  constexpr int64_t kPixelsForDot = 500;
  picture = in_colour_bytes(std::move(picture));
  const int64_t dot = 1 + std::max(picture.height, picture.width) / kPixelsForDot;
  for (const CaptionedBox& object : boxes) {
    const int64_t top = std::llround(object.box.y0), left = std::llround(object.box.x0);
    const int64_t height = std::llround(object.box.y1) - top, width = std::llround(object.box.x1) - left;
    const Colour colour = kBoxColours[object.label % kBoxColours.size()];
    for (const int64_t y : {top, top + height - dot}) fill(picture, y, left, dot, width, colour);
    for (const int64_t x : {left, left + width - dot}) fill(picture, top, x, height, dot, colour);
  }
  for (const CaptionedBox& object : boxes | std::views::reverse) draw_caption(picture, object, dot);
  return picture;
}

}  // namespace burnish::data
