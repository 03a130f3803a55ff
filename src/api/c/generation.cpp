#include "api/c/boundary.h"
#include "api/c/handles.h"

using namespace burnish;
using c::given;

int burnish_model_generate(const burnish_model* model, const char* prompt, const char* const* options,
                           burnish_text_callback callback, void* context, char** text) {
  return c::guarded([&] {
    *given(text, "text") = nullptr;
    GenerateOptions generating;
    c::set_options(c::rows::for_generating(generating), options);
    if (callback != nullptr)
      generating.on_text = [&](const std::string& piece) { return callback(piece.c_str(), context) == 0; };
    *text = c::text_for_caller(given(model, "model")->model.generate(given(prompt, "prompt"), generating).text);
  });
}
