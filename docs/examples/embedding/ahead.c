// Runs a function that `tc-compile --emit object` made of scaled.mlir.

#include "check.h"
#include "scaled.h"

// These are in cuda.h, for those who have the CUDA Toolkit.
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxPushCurrent_v2(void *context);
int cuMemAlloc_v2(void **memory, size_t bytes);
int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes);
int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes);

enum { ROWS = 100, N = 32, K = 64 };

int main(void) {
  static float ones[ROWS * K], y[ROWS * N];
  for (int i = 0; i < ROWS * K; ++i)
    ones[i] = 1;

  void *context, *input, *output;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
      cuCtxPushCurrent_v2(context) || cuMemAlloc_v2(&input, sizeof(ones)) ||
      cuMemAlloc_v2(&output, sizeof(y)) ||
      cuMemcpyHtoD_v2(input, ones, sizeof(ones))) {
    fputs("cannot put the arrays on a GPU\n", stderr);
    return 1;
  }

  TcFunction *scaled;
  check(tcFunctionLoad(&scaled_object, &scaled));
  check(scaled_launch(scaled, /*device=*/0, /*stream=*/NULL, input, ROWS, input,
                      0.5f, output, ROWS));
  if (cuMemcpyDtoH_v2(y, output, sizeof(y)))
    return 1;
  printf("the last element is %g\n", y[ROWS * N - 1]);
  tcFunctionDestroy(scaled);
}
