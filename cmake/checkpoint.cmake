# The readers and the writer of checkpoints, and their libraries.
find_package(Crc32c REQUIRED)
find_package(Snappy REQUIRED)
burnish_layer(checkpoint UNITY USES data onnx
              LINKS Crc32c::crc32c Snappy::snappy nlohmann_json::nlohmann_json protobuf::libprotobuf)
