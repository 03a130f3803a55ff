#pragma once

#include "data/boxes/labelled_box.h"
#include "data/image/picture.h"

namespace burnish::data {

struct CaptionedBox {
  Box box;
  int64_t label = 0;  // chooses the colour
  std::string caption;
};

/// True if the letters that captions are drawn in can show this text. They are ASCII's capitals, digits and a few
/// signs.
bool can_be_drawn(std::string_view text);

/// The picture in colour, with each box outlined and captioned. An earlier caption lies over a later one.
Picture with_boxes(Picture picture, std::span<const CaptionedBox> boxes);

}  // namespace burnish::data
