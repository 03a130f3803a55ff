#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "data/image/tiff_file.h"

namespace burnish::data {
namespace {

// Reading the first alone would drop the others in silence. Smaller copies of it do not count.
void require_one_page(const TiffFile& file, Size first) {
  constexpr int kMostCopies = 64;
  int copies = 0;
  for (; TIFFLastDirectory(file.handle()) == 0 && copies < kMostCopies; ++copies) {
    file.require(TIFFReadDirectory(file.handle()) != 0);
    if (file.field<uint32_t>(TIFFTAG_IMAGEWIDTH) >= first.width && file.field<uint32_t>(TIFFTAG_SUBFILETYPE) == 0) {
      file.refuse("it has several pages, where a file is one sample");
    }
  }
  if (copies > 0) file.require(TIFFSetDirectory(file.handle(), 0) != 0);
}

PictureHeader header_of(const TiffFile& file, std::string_view bytes, const std::string& path) {
  const int64_t most_pixels_per_byte = file.field<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_NONE ? 8 : 1 << 17;
  const Size size{file.field<uint32_t>(TIFFTAG_IMAGELENGTH), file.field<uint32_t>(TIFFTAG_IMAGEWIDTH)};
  require_plausible_size(size, most_pixels_per_byte * std::ssize(bytes), path);
  require_one_page(file, size);
  uint16_t orientation = 0;
  if (TIFFGetField(file.handle(), TIFFTAG_ORIENTATION, &orientation) != 0) return {size, orientation};
  uint32_t xmp_size = 0;
  const char* xmp = nullptr;
  TIFFGetField(file.handle(), TIFFTAG_XMLPACKET, &xmp_size, &xmp);
  return {size, orientation_in("", {xmp, xmp_size})};
}

// For inks, YCbCr and Lab.
Picture converted_by_libtiff(const TiffFile& file, Size size) {
  std::vector<uint32_t> raster(size.area());
  const auto as_stored = file.field<uint16_t>(TIFFTAG_ORIENTATION);
  file.require(TIFFReadRGBAImageOriented(file.handle(), size.width, size.height, raster.data(), as_stored, 1) != 0);
  Picture picture(size.height, size.width, 3);
  uint8_t* sample = picture.row(0);
  for (const uint32_t pixel : raster) {
    for (const uint32_t value : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)}) *sample++ = value;
  }
  return picture;
}

// Reads the samples as they are, at their own depth, from strips or tiles, together or in planes.
class TiffSamples {
 public:
  TiffSamples(const TiffFile& file, Size size, int64_t channels)
      : file_(file),
        bits_(file.field<uint16_t>(TIFFTAG_BITSPERSAMPLE)),
        is_signed_(file.field<uint16_t>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_INT),
        is_tiled_(TIFFIsTiled(file.handle()) != 0),
        together_(file.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG
                      ? file.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL)
                      : 1),
        block_{file.field<uint32_t>(is_tiled_ ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP),
               is_tiled_ ? file.field<uint32_t>(TIFFTAG_TILEWIDTH) : size.width} {
    constexpr int64_t kUsualTile = 4096;
    const auto format = file.field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
    if ((format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID && !is_signed_) || bits_ < 1 ||
        (bits_ > 16 && bits_ != 32)) {
      file.refuse("its samples are not whole numbers of up to 16 bits, so white is not known");
    }
    if (!is_tiled_) block_.height = std::min(block_.height, size.height);
    const auto is_modest = [&](int64_t block, int64_t whole) {
      return block > 0 && block <= std::max(2 * whole, kUsualTile);
    };
    if (!is_modest(block_.height, size.height) || !is_modest(block_.width, size.width))
      file.refuse("its tiles are far larger than it is");
    picture_ = Picture(size.height, size.width, channels, bits_ > 8);
  }

  Picture read() {
    row_bytes_ = (block_.width * together_ * bits_ + 7) / 8;
    buffer_.resize(block_.height * row_bytes_ + 2);  // sample_at may look past the last
    for (int64_t plane = 0; plane < picture_.channels; plane += together_) {
      for (int64_t y = 0; y < picture_.height; y += block_.height) {
        for (int64_t x = 0; x < picture_.width; x += block_.width) read_block(plane, y, x);
      }
    }
    return std::move(picture_);
  }

 private:
  uint32_t sample_at(const uint8_t* row, int64_t index) const {
    uint32_t value = 0;
    if (bits_ % 8 == 0) {
      std::memcpy(&value, row + index * bits_ / 8, bits_ / 8);
    } else {
      const uint8_t* bytes = row + index * bits_ / 8;
      value = (bytes[0] << 16 | bytes[1] << 8 | bytes[2]) >> (24 - bits_ - index * bits_ % 8) & ((1 << bits_) - 1);
    }
    if (value > UINT16_MAX || (is_signed_ && value >> (bits_ - 1) != 0))
      file_.refuse("it has samples below 0 or above 65535");
    return value;
  }

  void read_block(int64_t plane, int64_t top, int64_t left) {
    TIFF* tiff = file_.handle();
    const int64_t rows = std::min(block_.height, picture_.height - top),
                  columns = std::min(block_.width, picture_.width - left);
    const int64_t wanted = (is_tiled_ ? block_.height : rows) * row_bytes_;
    file_.require(wanted ==
                  (is_tiled_
                       ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), buffer_.data(), wanted)
                       : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), buffer_.data(), wanted)));
    for (int64_t y = 0; y < rows; ++y) {
      for (int64_t x = 0; x < columns; ++x) {
        for (int64_t c = 0; c < std::min(together_, picture_.channels); ++c) {
          const uint32_t value = sample_at(&buffer_[y * row_bytes_], x * together_ + c);
          const int64_t place = (left + x) * picture_.channels + plane + c;
          if (picture_.is_deep)
            picture_.row<uint16_t>(top + y)[place] = value;
          else
            picture_.row(top + y)[place] = value;
        }
      }
    }
  }

  const TiffFile& file_;
  int64_t bits_;
  bool is_signed_, is_tiled_;
  int64_t together_;  // samples of a pixel in one block
  Size block_;
  int64_t row_bytes_ = 0;
  std::vector<uint8_t> buffer_;
  Picture picture_;
};

std::vector<uint8_t> tiff_palette(const TiffFile& file, int bits) {
  std::array<const uint16_t*, 3> maps{};
  if (bits > 8) file.refuse("its palette has more than 256 colours");
  file.require(TIFFGetField(file.handle(), TIFFTAG_COLORMAP, &maps[0], &maps[1], &maps[2]) != 0);
  std::vector<uint8_t> palette(3 * 256);
  for (int i = 0; i < 3 << bits; ++i) palette[i] = maps[i % 3][i / 3] >> 8;
  return palette;
}

// `change(sample, alpha)` is for each sample but alpha.
template <class Sample, class Change>
void change_colours(Picture& picture, const Change& change) {
  const int64_t colours = picture.channels >= 3 ? 3 : 1;
  Sample* pixel = picture.row<Sample>(0);
  for (int64_t i = 0; i < picture.size().area(); ++i, pixel += picture.channels) {
    for (int64_t c = 0; c < colours; ++c) pixel[c] = change(pixel[c], pixel[picture.channels - 1]);
  }
}

// 0 if the file does not say that a sample is alpha.
uint16_t alpha_kind(const TiffFile& file) {
  uint16_t count = 0;
  const uint16_t* kinds = nullptr;
  return TIFFGetField(file.handle(), TIFFTAG_EXTRASAMPLES, &count, &kinds) != 0 && count > 0 ? kinds[0] : 0;
}

}  // namespace

PictureHeader tiff_header(std::string_view bytes, const std::string& path) {
  return header_of(TiffFile(bytes, path), bytes, path);
}

StoredPicture decode_tiff(std::string_view bytes, const std::string& path, ReadAs /*use*/) {
  const TiffFile file(bytes, path);
  const PictureHeader header = header_of(file, bytes, path);
  const auto compression = file.field<uint16_t>(TIFFTAG_COMPRESSION);
  StoredPicture stored{.orientation = header.orientation,
                       .is_lossy = compression == COMPRESSION_JPEG || compression == COMPRESSION_OJPEG};
  const auto kind = file.field<uint16_t>(TIFFTAG_PHOTOMETRIC);
  if (kind > PHOTOMETRIC_PALETTE) {
    stored.samples = converted_by_libtiff(file, header.stored);
    return stored;
  }
  const int64_t colours = kind == PHOTOMETRIC_RGB ? 3 : 1, samples = file.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const uint16_t alpha = samples == colours + 1 && kind != PHOTOMETRIC_PALETTE ? alpha_kind(file) : 0;
  if (samples != colours && alpha == 0 && !(colours == 3 && samples == 4)) {
    file.refuse(fmt::format("its {} bands are not grey or RGB", samples));
  }
  stored.samples = TiffSamples(file, header.stored, colours + (alpha != 0 ? 1 : 0)).read();
  const int bits = std::min<int>(file.field<uint16_t>(TIFFTAG_BITSPERSAMPLE), 16);
  stored.bits = bits % 8 == 0 ? 0 : bits;
  if (kind == PHOTOMETRIC_PALETTE) stored.palette = tiff_palette(file, bits);
  if (kind == PHOTOMETRIC_MINISWHITE || alpha == EXTRASAMPLE_ASSOCALPHA) {
    const auto mend = [&, white = (uint64_t{1} << bits) - 1](uint64_t sample, uint64_t opacity) {
      if (alpha == EXTRASAMPLE_ASSOCALPHA && opacity > 0)
        sample = std::min((sample * white + opacity / 2) / opacity, white);
      return kind == PHOTOMETRIC_MINISWHITE ? white - sample : sample;
    };
    stored.samples.is_deep ? change_colours<uint16_t>(stored.samples, mend)
                           : change_colours<uint8_t>(stored.samples, mend);
  }
  return stored;
}

}  // namespace burnish::data
