/* apply WIDTH HEIGHT THREADS: floats from standard input, through a look, to standard output.
   apply: prints the code of each bad call. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "look.h"

#if TR_ABI_VERSION != 1
#error "the interface has changed"
#endif

typedef struct {
  tr_context *context;
  const float *in;
  float *out;
  size_t width, height;
  int code;
} Band;

static void *work(void *argument) {
  Band *band = (Band *)argument;
  for (int turn = 0; turn < 5 && !band->code; turn++)
    band->code = tr_apply(band->context, band->in, band->out, band->width, band->height);
  return NULL;
}

static int apply(tr_context *context, size_t width, size_t height, size_t threads) {
  size_t pixels = width * height;
  float *in = (float *)malloc(16 * pixels), *out = (float *)malloc(16 * pixels);
  pthread_t running[16];
  Band bands[16];
  if (fread(in, 16, pixels, stdin) != pixels) return 100;
  for (size_t index = 0; index < threads; index++) {
    size_t top = height * index / threads, bottom = height * (index + 1) / threads;
    Band band = {context, in + 4 * width * top, out + 4 * width * top, width, bottom - top, 0};
    bands[index] = band;
    pthread_create(&running[index], NULL, work, &bands[index]);
  }
  int code = 0;
  for (size_t index = 0; index < threads; index++) {
    pthread_join(running[index], NULL);
    code |= bands[index].code;
  }
  fwrite(out, 16, pixels, stdout);
  return code;
}

static void make_bad_calls(tr_context *context) {
  float pixels[12] = {0};
  tr_context *other;
  printf("no place for a context=%d\n", tr_context_create(NULL));
  printf("no context=%d\n", tr_apply(NULL, pixels, pixels, 1, 1));
  printf("made-up context=%d\n", tr_apply((tr_context *)pixels, pixels, pixels, 1, 1));
  printf("no input=%d\n", tr_apply(context, NULL, pixels, 1, 1));
  printf("no output=%d\n", tr_apply(context, pixels, NULL, 1, 1));
  printf("no pixels=%d\n", tr_apply(context, NULL, NULL, 0, 7));
  printf("too large=%d\n", tr_apply(context, pixels, pixels, (size_t)1 << 32, (size_t)1 << 32));
  printf("overlap=%d\n", tr_apply(context, pixels, pixels + 4, 2, 1));
  printf("destroy=%d\n", tr_context_destroy(context));
  printf("create again=%d\n", tr_context_create(&other));
  printf("destroyed context=%d\n", tr_apply(context, pixels, pixels, 1, 1));
  printf("destroy twice=%d\n", tr_context_destroy(context));
  int code;
  while (!(code = tr_context_create(&other))) {
  }
  printf("too many contexts=%d\n", code);
}

int main(int count, char **arguments) {
  tr_context *context;
  int code = tr_context_create(&context);
  if (code) return code;
  if (count > 1) return apply(context, atol(arguments[1]), atol(arguments[2]), atol(arguments[3]));
  make_bad_calls(context);
  return 0;
}
