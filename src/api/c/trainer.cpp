#include "api/c/boundary.h"
#include "api/c/handles.h"

using namespace burnish;
using c::given;

int burnish_trainer_create(const burnish_model* model, const char* const* options, burnish_trainer** trainer) {
  return c::made(trainer, "trainer", [&] {
    TrainOptions stepping;
    c::set_options(c::rows::for_stepping(stepping), options);
    return burnish_trainer{given(model, "model")->model.trainer(stepping), model->path};
  });
}

int burnish_trainer_step(burnish_trainer* trainer, const burnish_data* batch, double* loss) {
  return c::guarded([&] {
    const double before = given(trainer, "trainer")->trainer.step(given(batch, "batch")->dataset);
    if (loss != nullptr) *loss = before;
  });
}

int burnish_trainer_snapshot(const burnish_trainer* trainer, burnish_model** model) {
  return c::made(model, "model",
                 [&] { return burnish_model{given(trainer, "trainer")->trainer.snapshot(), trainer->path}; });
}

int burnish_trainer_save_state(const burnish_trainer* trainer, const char* path) {
  return c::guarded([&] { given(trainer, "trainer")->trainer.save_state(given(path, "path")); });
}

int burnish_trainer_load_state(burnish_trainer* trainer, const char* path) {
  return c::guarded([&] { given(trainer, "trainer")->trainer.load_state(given(path, "path")); });
}

void burnish_trainer_free(burnish_trainer* trainer) { delete trainer; }
