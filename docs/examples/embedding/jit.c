// Compiles a function and runs it: on the first GPU, or else in the simulator.

#include "check.h"

#include <tensorcore-c/TensorCore.h>

static const char source[] =
    "!m = tensor<2x2xf32>\n"
    "func.func @square(%a: !m) -> !m {\n"
    "  %e = tensor.empty() : !m\n"
    "  %c = tensorcore.gemm ins(%a, %a : !m, !m) outs(%e : !m) -> !m\n"
    "  return %c : !m\n"
    "}";

int main(void) {
  TcOption option = {"precision", "high"};
  TcFunction *square;
  check(
      tcFunctionCompile(source, sizeof(source) - 1, NULL, &option, 1, &square));

  float a[] = {1, 2, 3, 4}, c[4];
  const int64_t shape[] = {2, 2};
  TcArray arrays[] = {
      {a, TC_DEVICE_CPU, 0, 2, {TC_FLOAT, 32, 1}, shape, NULL, 0},
      {c, TC_DEVICE_CPU, 0, 2, {TC_FLOAT, 32, 1}, shape, NULL, 0}};
  check(tcFunctionRunOnHostArrays(square, arrays, 2));
  printf("%g %g %g %g\n", c[0], c[1], c[2], c[3]);
  tcFunctionDestroy(square);
}
