#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <tensorcore-c/Runtime.h>

static void check(TcError *error) {
  if (!error)
    return;
  fprintf(stderr, "%s\n", tcErrorGetMessage(error));
  tcErrorDestroy(error);
  exit(1);
}
