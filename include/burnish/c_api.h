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

/* Training that lasts as long as its user wants, and takes one batch at a time. */
typedef struct burnish_trainer burnish_trainer;

/* Something that happened in training. It lasts until the callback returns. */
typedef struct burnish_event burnish_event;

/* The library's, such as "0.2.0". */
BURNISH_API const char* burnish_version(void);

/* The message of this thread's last failure, valid until its next one. Empty if it has had none. */
BURNISH_API const char* burnish_last_error(void);

/* Frees a text that the library made for the caller. */
BURNISH_API void burnish_text_free(char* text);

/* ---- Arrays. A dtype is NumPy's name for it, such as "float32" or "int64". Elements are in row-major order. ---- */

BURNISH_API int burnish_arrays_create(burnish_arrays** arrays);

/* Adds an array, or replaces the one of that name. `bytes` must be the size of all the elements. `shape` may be NULL
 * if `rank` is 0, and `elements` if `bytes` is. */
BURNISH_API int burnish_arrays_set(burnish_arrays* arrays, const char* name, const char* dtype, int rank,
                                   const int64_t* shape, const void* elements, size_t bytes);

/* Adds a column of texts for burnish_data_from_arrays: texts to tokenize, labels, or the paths of images. It is not
 * counted or described, and replaces any array of that name. */
BURNISH_API int burnish_arrays_set_texts(burnish_arrays* arrays, const char* name, const char* const* texts,
                                         size_t count);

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

/* Every stored tensor as it is now. */
BURNISH_API int burnish_model_weights(const burnish_model* model, burnish_arrays** weights);

/* Replaces some weights, by name. Nothing changes unless each has its shape. */
BURNISH_API int burnish_model_set_weights(burnish_model* model, const burnish_arrays* weights);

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

/* What `burnish predict` prints, with its options: a line of JSON for each sample. Free it with burnish_text_free. */
BURNISH_API int burnish_model_answers(const burnish_model* model, const burnish_data* data, const char* const* options,
                                      char** lines);

/* What `burnish eval` finds, with its options: "loss", "samples" and each of the task's metrics, as float64 scalars. */
BURNISH_API int burnish_model_score(const burnish_model* model, const burnish_data* data, const char* const* options,
                                    burnish_arrays** score);

/* Two of those. The accuracy is from 0 to 1, or NaN where the task has none. */
BURNISH_API int burnish_model_evaluate(const burnish_model* model, const burnish_data* data, const char* const* options,
                                       double* loss, double* accuracy);

/* ---- Generation ---- */

/* It is called after each token with the whole characters that it settled, which may be none. A result other than 0
 * ends the answer, and is no failure. */
typedef int (*burnish_text_callback)(const char* piece, void* context);

/* A language model's answer, with the options of `burnish generate`. Free it with burnish_text_free. `callback` and
 * `context` may be NULL. */
BURNISH_API int burnish_model_generate(const burnish_model* model, const char* prompt, const char* const* options,
                                       burnish_text_callback callback, void* context, char** text);

/* ---- Training ---- */

/* It is called on the thread that called burnish_model_train, and must return. `kind` is "start", "step",
 * "validation" or "note"; ignore any other, as later releases may add some. For a step, a result other than 0 stops
 * the run, which keeps what it has learnt and is no failure. For the other kinds the result is ignored. */
typedef int (*burnish_callback)(const char* kind, const burnish_event* event, void* context);

/* Trains the model, with the options of `burnish train` but for those that load the model and read the data.
 * `validation`, `callback` and `context` may be NULL. Until it returns, only the callback may use the model. */
BURNISH_API int burnish_model_train(burnish_model* model, const burnish_data* data, const burnish_data* validation,
                                    const char* const* options, burnish_callback callback, void* context);

/* Gives the next batch, which stays the caller's and must last until the next call; or NULL at the end of an epoch, and
 * then starts again. */
typedef const burnish_data* (*burnish_batches)(void* context);

/* The same, with a step for each batch. Both functions get `context`. */
BURNISH_API int burnish_model_train_batches(burnish_model* model, burnish_batches next, const burnish_data* validation,
                                            const char* const* options, burnish_callback callback, void* context);

/* An event's facts by name. Asking for one that it lacks is BURNISH_BAD_INPUT. A validation also has each of the
 * task's metrics.
 *
 *   kind        numbers                                            texts
 *   start       steps, steps_done, epochs, samples, lr, rank       loss, task
 *   step        step, epoch, samples, loss, lr, seconds
 *   validation  step, epoch, samples, loss, accuracy
 *   note                                                           text */
BURNISH_API int burnish_event_number(const burnish_event* event, const char* name, double* number);
BURNISH_API int burnish_event_text(const burnish_event* event, const char* name, const char** text);

/* ---- Trainers. Threads may share one: its calls take turns. ---- */

/* The options are those of `burnish train` that concern a step. The model stays as it is, and may be freed. */
BURNISH_API int burnish_trainer_create(const burnish_model* model, const char* const* options,
                                       burnish_trainer** trainer);

/* One update from all of the batch, which holds the target too. `loss` is from before it, and may be NULL. A step that
 * fails changes nothing. */
BURNISH_API int burnish_trainer_step(burnish_trainer* trainer, const burnish_data* batch, double* loss);

/* A model with the weights as they are now, which later steps leave alone. */
BURNISH_API int burnish_trainer_snapshot(const burnish_trainer* trainer, burnish_model** model);

/* The weights that train and the optimizer's state, to go on from with any data. */
BURNISH_API int burnish_trainer_save_state(const burnish_trainer* trainer, const char* path);
BURNISH_API int burnish_trainer_load_state(burnish_trainer* trainer, const char* path);

BURNISH_API void burnish_trainer_free(burnish_trainer* trainer);

#ifdef __cplusplus
}
#endif

#endif
