/* The C API: C99, for C and for any language that can call it. docs/c-api.md is its manual.
 *
 * A program built against this header runs with every later release of the library.
 *
 * - A function that can fail returns a status, and then leaves a message for burnish_last_error. On failure it sets
 *   the handle that it was to make to NULL.
 * - No pointer may be NULL unless its function says so. Text is UTF-8. Whatever is passed in is copied.
 * - `options` is NULL, or a list of texts that ends with NULL, such as {"lr=0.01", "no-shuffle", NULL}. The names are
 *   those of the command line, without the dashes.
 * - Threads may share a handle in the calls that take it as const. */
#ifndef BURNISH_C_API_H
#define BURNISH_C_API_H

#include <stddef.h>
#include <stdint.h>

#include "burnish/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The statuses. Take any other than BURNISH_OK for a failure, as later releases may add some. */
#define BURNISH_OK 0
#define BURNISH_FAILED 1    /* not the caller's fault */
#define BURNISH_BAD_INPUT 2 /* the caller can fix it: a bad file, shape, option or argument */

/* Named arrays in memory. */
typedef struct burnish_arrays burnish_arrays;

/* An ONNX model and its weights. */
typedef struct burnish_model burnish_model;

/* A data set: a row for each sample. */
typedef struct burnish_data burnish_data;

/* Something that happened in training. It lasts until the callback returns. */
typedef struct burnish_event burnish_event;

/* The library's, such as "0.1.0". */
BURNISH_API const char* burnish_version(void);

/* The message of this thread's last failure, valid until its next one. Empty if it has had none. */
BURNISH_API const char* burnish_last_error(void);

/* ---- Arrays. A dtype is NumPy's name for it, such as "float32" or "int64". Elements are in row-major order. ---- */

BURNISH_API int burnish_arrays_create(burnish_arrays** arrays);

/* Adds an array, or replaces the one of that name. `bytes` must be the size of all the elements. `shape` may be NULL
 * if `rank` is 0, and `elements` if `bytes` is. */
BURNISH_API int burnish_arrays_set(burnish_arrays* arrays, const char* name, const char* dtype, int rank,
                                   const int64_t* shape, const void* elements, size_t bytes);

BURNISH_API int burnish_arrays_count(const burnish_arrays* arrays, size_t* count);

/* Describes the array at `index`, from 0. The texts and the shape are valid until `arrays` is changed or freed. */
BURNISH_API int burnish_arrays_describe(const burnish_arrays* arrays, size_t index, const char** name,
                                        const char** dtype, int* rank, const int64_t** shape);

/* Copies an array out, converted to `dtype`. `bytes` must be the size of all the elements in that dtype. `elements`
 * may be NULL if `bytes` is 0. */
BURNISH_API int burnish_arrays_read(const burnish_arrays* arrays, const char* name, const char* dtype, void* elements,
                                    size_t bytes);

/* Like each of the functions that free, it does nothing with NULL. */
BURNISH_API void burnish_arrays_free(burnish_arrays* arrays);

/* ---- Models ---- */

/* The options are threads, device, precision and adapter. */
BURNISH_API int burnish_model_load(const char* path, const char* const* options, burnish_model** model);
BURNISH_API int burnish_model_load_bytes(const void* bytes, size_t size, const char* const* options,
                                         burnish_model** model);

/* The inputs or the outputs that the file declares, in its order, as arrays that have no elements to read. A free
 * length is -1, and so is the rank where even that is free. */
BURNISH_API int burnish_model_inputs(const burnish_model* model, burnish_arrays** inputs);
BURNISH_API int burnish_model_outputs(const burnish_model* model, burnish_arrays** outputs);

/* The name of a class, or NULL if the model names none at that index. It is valid until the model is trained or
 * freed. */
BURNISH_API int burnish_model_class_name(const burnish_model* model, size_t index, const char** name);

/* Computes the outputs, in the file's order, from an array for each input by its name. */
BURNISH_API int burnish_model_run(const burnish_model* model, const burnish_arrays* inputs, burnish_arrays** outputs);

/* Writes the file that was loaded, with the weights as they are now. It appears whole or not at all. */
BURNISH_API int burnish_model_save(const burnish_model* model, const char* path);

/* Writes what the last training with the option lora learnt, alone, as a safetensors file. */
BURNISH_API int burnish_model_save_adapter(const burnish_model* model, const char* path);

BURNISH_API void burnish_model_free(burnish_model* model);

/* ---- Data. It is read for a model, since a tokenizer or the settings for images may lie beside the model's file.
 * The options are those for texts and images. The model and the arrays may be freed afterwards. ---- */

/* Reads whatever --data can name. The rows stay on disk, so the files must not change until it is freed. */
BURNISH_API int burnish_data_load(const burnish_model* model, const char* path, const char* const* options,
                                  burnish_data** data);
BURNISH_API int burnish_data_from_arrays(const burnish_model* model, const burnish_arrays* arrays,
                                         const char* const* options, burnish_data** data);

BURNISH_API void burnish_data_free(burnish_data* data);

/* What `burnish run` writes. The options are target and batch-size. */
BURNISH_API int burnish_model_predict(const burnish_model* model, const burnish_data* data, const char* const* options,
                                      burnish_arrays** outputs);

/* What `burnish eval` prints. The accuracy is from 0 to 1, or NaN where the loss is not about classes. The options are
 * target, loss, loss-at, loss-model and batch-size. */
BURNISH_API int burnish_model_evaluate(const burnish_model* model, const burnish_data* data, const char* const* options,
                                       double* loss, double* accuracy);

/* ---- Training ---- */

/* It is called on the thread that called burnish_model_train, and must return. `kind` is "start", "step",
 * "validation" or "note"; ignore any other, as later releases may add some. For a step, a result other than 0 stops
 * the run, which keeps what it has learnt and is no failure. For the other kinds the result is ignored. */
typedef int (*burnish_callback)(const char* kind, const burnish_event* event, void* context);

/* Trains the model, with the options of `burnish train` that name no file to read data from or to write results to.
 * `validation`, `callback` and `context` may be NULL. Until it returns, only the callback may use the model. */
BURNISH_API int burnish_model_train(burnish_model* model, const burnish_data* data, const burnish_data* validation,
                                    const char* const* options, burnish_callback callback, void* context);

/* An event's facts by name. Asking for one that it lacks is BURNISH_BAD_INPUT.
 *
 *   kind        numbers                                            texts
 *   start       steps, steps_done, epochs, samples, lr, rank       loss
 *   step        step, epoch, samples, loss, lr, seconds
 *   validation  step, epoch, samples, loss, accuracy
 *   note                                                           text */
BURNISH_API int burnish_event_number(const burnish_event* event, const char* name, double* number);
BURNISH_API int burnish_event_text(const burnish_event* event, const char* name, const char** text);

#ifdef __cplusplus
}
#endif

#endif
