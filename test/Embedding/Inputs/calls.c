// Calls the MLP example, which comes on standard input, on the mock driver.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <tensorcore-c/TensorCore.h>

enum { ARGUMENTS = 5, THREADS = 4 };

static TcFunction *function;
static TcArray arrays[ARGUMENTS];

static void report(TcError *error) {
  if (error)
    fprintf(stderr, "%s\n", tcErrorGetMessage(error));
  tcErrorDestroy(error);
}

static void *launch(void *stream) {
  for (int i = 0; i < 8; ++i)
    report(tcFunctionLaunch(function, arrays, ARGUMENTS, stream));
  return NULL;
}

int main(void) {
  const TcDevice *device;
  report(tcGetDevice(0, &device));
  fprintf(stderr, "%s compiles for %s\n", device->name, device->chip);
  report(tcGetDevice(1, &device));

  static char source[4096];
  size_t bytes = fread(source, 1, sizeof(source), stdin);
  TcOption unknown = {"chop", "sm_90a"};
  report(tcFunctionCompile("?", 1, NULL, NULL, 0, &function));
  report(tcFunctionCompile(source, bytes, NULL, &unknown, 1, &function));
  report(tcFunctionCompile(source, bytes, NULL, NULL, 0, &function));
  const TcLayout *layout = tcFunctionGetPreferredLayout(function, 1);
  fprintf(stderr, "order %d %d, alignment %d\n", layout->order[0],
          layout->order[1], (int)layout->alignment);

  int64_t shape[] = {1000, 256};
  for (size_t i = 0; i < ARGUMENTS; ++i) {
    arrays[i] = *tcFunctionGetArgument(function, i);
    arrays[i].data = (void *)((i + 1) << 32);
    if (arrays[i].shape[0] == TC_DYNAMIC)
      arrays[i].shape = shape;
  }
  report(tcFunctionPrepare(function, arrays, ARGUMENTS, NULL));
  tcTrimCache();
  double compiles = tcGetTotal(TC_TOTAL_COMPILES);
  fputs("prepared\n", stderr);

  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; ++i)
    pthread_create(&threads[i], NULL, launch, NULL);
  for (int i = 0; i < THREADS; ++i)
    pthread_join(threads[i], NULL);
  fprintf(stderr, "%g calls, %g compiles\n", tcGetTotal(TC_TOTAL_CALLS),
          tcGetTotal(TC_TOTAL_COMPILES) - compiles);

  report(tcTrimDeviceMemory());
  report(tcFunctionLaunch(function, arrays, ARGUMENTS, NULL));
  shape[0] = 5000;
  report(tcFunctionLaunch(function, arrays, ARGUMENTS, NULL));
  tcFunctionDestroy(function);
}
