burnish_layer(train USES runtime autodiff ops onnx data checkpoint)
