#ifndef TR_INTERFACE_H
#define TR_INTERFACE_H

#include <stddef.h>

#define TR_ABI_VERSION 1

/* What each function returns. */
#define TR_DONE 0
#define TR_COULD_NOT_START 1
#define TR_BAD_HANDLE 2
#define TR_OUT_OF_MEMORY 3
#define TR_UNSUPPORTED 4

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tr_context tr_context;

int tr_context_create(tr_context **context);
/* Pixels are premultiplied RGBA floats, in rows from the top, with no gaps. `out` may be `in`.
   Any number of threads may call this at once, with one context or with several. */
int tr_apply(tr_context *context, const float *in, float *out, size_t width, size_t height);
int tr_context_destroy(tr_context *context);

#ifdef __cplusplus
}
#endif

#endif
