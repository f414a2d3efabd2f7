/* The interface between dnmetis and a backend: a shared library that exports dnm_get_backend().
 *
 * Errors.    A function that returns `const char*` returns NULL on success, else a message that
 *            stays valid until the same thread's next call. No exception may leave a function.
 * Threads.   One session is used by one thread at a time, though not always the same thread.
 *            Different sessions are used at once.
 * Ownership. What the host passes in is valid only during the call, unless a comment says more.
 * Growth.    Within one DNM_ABI_MAJOR, fields are only appended, to structs that begin with
 *            struct_size. Neither side reads past the other's struct_size.
 */
#ifndef DNMETIS_BACKEND_H
#define DNMETIS_BACKEND_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DNM_ABI_MAJOR 1
#define DNM_MAX_RANK 16
#define DNM_FREE_DIM (-1) /* an input dim that reshape() sets, or an output dim not yet known */
#define DNM_ANY_RANK (-2) /* as the only dim: the rank is free too */
#define DNM_ACTIVITY_SIZE 64

typedef struct dnm_session dnm_session; /* yours to define */

typedef struct dnm_shape {
  size_t rank;
  int64_t dims[DNM_MAX_RANK];
} dnm_shape;

/* Tensors are dense, in C order and native byte order. */
typedef struct dnm_tensor {
  const char* name;
  const char* dtype; /* numpy's or ml_dtypes' name: "float32", "int64", "bool", "bfloat16" */
  dnm_shape shape;
  size_t bytes; /* of the current shape; 0 while a dim is free */
} dnm_tensor;

typedef struct dnm_model {
  size_t struct_size;
  size_t input_count;
  const dnm_tensor* inputs;
  size_t output_count;
  const dnm_tensor* outputs;
  size_t slots; /* how many submit() calls may be in flight; 0: use the blocking calls */
} dnm_model;

typedef struct dnm_option {
  const char* key;
  const char* value;
} dnm_option;

typedef struct dnm_config {
  size_t struct_size;
  const char* model_path;
  int32_t device;
  size_t option_count;
  const dnm_option* options; /* refuse a key that you do not know */
  size_t slots;              /* above 0: the host would like to use submit() and wait() */
  /* DNM_ACTIVITY_SIZE bytes, valid until close(). A name written here before a risky call, and
   * emptied after it, is what the report blames if the process crashes or hangs. */
  char* activity;
} dnm_config;

typedef struct dnm_backend {
  size_t struct_size;
  uint32_t abi_major;

  /* Required. */
  const char* (*open)(const dnm_config* config, dnm_session** session); /* cleans up on failure */
  const char* (*close)(dnm_session* session); /* the session is gone, even on failure */
  /* The result, and the arrays in it, stay at one address until close(). reshape() and execute()
   * update the shapes and sizes in place. */
  const dnm_model* (*describe)(dnm_session* session);
  const char* (*copy_in)(dnm_session* session, const void* const* inputs);
  /* Returns when the device has finished. May be repeated without another copy_in(). */
  const char* (*execute)(dnm_session* session);
  const char* (*copy_out)(dnm_session* session, void* const* outputs);

  /* Optional: leave NULL. */
  /* One shape for each input. Needed only by models with free input dims. */
  const char* (*reshape)(dnm_session* session, const dnm_shape* inputs);
  /* Fills the backend's own output buffers, so that the host can tell what was never written. */
  const char* (*poison)(dnm_session* session, uint8_t byte);
  /* Memory for the host's side of the copies, such as pinned memory. Both or neither. */
  const char* (*host_alloc)(dnm_session* session, size_t bytes, void** memory);
  const char* (*host_free)(dnm_session* session, void* memory);
  /* Queues copy in, execute and copy out. The buffers come from host_alloc() and stay valid until
   * wait() on that slot. Slots are waited for in the order submitted, and nothing else is called
   * while one is in flight. After a failure of either call, none may be left in flight. */
  const char* (*submit)(dnm_session* session, size_t slot, const void* const* inputs,
                        void* const* outputs);
  const char* (*wait)(dnm_session* session, size_t slot);
  /* A fact for the report, or NULL; valid until the next call. docs/backends.md lists the keys. */
  const char* (*property)(dnm_session* session, const char* key);
  /* Called before the process exits, after the last close(). */
  const char* (*shutdown)(char* activity);
  /* Like poison(), for one idle slot. With it, the pass over a dataset is overlapped too: the host
   * may then call this, host_alloc() and host_free() while other slots are in flight. After a
   * failure of this call, none may be left in flight. */
  const char* (*poison_slot)(dnm_session* session, size_t slot, uint8_t byte);
  /* copy_in(), a timed execute() and copy_out() in one call, where that saves you work. Used only
   * while the outputs' sizes are known. */
  const char* (*run)(dnm_session* session, const void* const* inputs, void* const* outputs,
                     int64_t* execute_ns);
} dnm_backend;

__attribute__((visibility("default"))) const dnm_backend* dnm_get_backend(void);

#ifdef __cplusplus
}
#endif
#endif
