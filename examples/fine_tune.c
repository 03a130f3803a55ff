/* Trains an ONNX model until its loss is small, and saves it: cc fine_tune.c -lburnish */
#include <burnish/c_api.h>
#include <stdio.h>
#include <string.h>

static int report(const char* kind, const burnish_event* event, void* context) {
  const double small_loss = *(const double*)context;
  double step = 0;
  double loss = 0;
  if (strcmp(kind, "step") != 0) return 0;
  burnish_event_number(event, "step", &step);
  burnish_event_number(event, "loss", &loss);
  printf("step %.0f: loss %g\n", step, loss);
  return loss <= small_loss; /* not 0 stops the run */
}

int main(int count, char** words) {
  const char* const options[] = {"lr=0.01", "epochs=100", NULL};
  double small_loss = 0.1;
  double loss = 0;
  double accuracy = 0;
  burnish_model* model = NULL;
  burnish_data* data = NULL;
  if (count != 4) {
    fputs("usage: fine_tune MODEL.onnx DATA.npz TUNED.onnx\n", stderr);
    return BURNISH_BAD_INPUT;
  }

  int status = burnish_model_load(words[1], NULL, &model);
  if (status == BURNISH_OK) status = burnish_data_load(model, words[2], NULL, &data);
  if (status == BURNISH_OK) status = burnish_model_train(model, data, NULL, options, report, &small_loss);
  if (status == BURNISH_OK) status = burnish_model_evaluate(model, data, NULL, &loss, &accuracy);
  if (status == BURNISH_OK) status = burnish_model_save(model, words[3]);
  if (status == BURNISH_OK) {
    printf("loss on all the data: %g\n", loss);
  } else {
    fprintf(stderr, "%s\n", burnish_last_error());
  }
  burnish_data_free(data);
  burnish_model_free(model);
  return status;
}
