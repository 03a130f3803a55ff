burnish_layer(distributed HOT USES core LINKS Threads::Threads ${CMAKE_DL_LIBS} $<$<PLATFORM_ID:Linux>:rt>)
burnish_layer(train USES runtime autodiff ops onnx data checkpoint distributed)
