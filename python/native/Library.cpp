//===- Library.cpp - The calls of the C API that launches need ------------===//

#include "Library.h"

#include <dlfcn.h>
#include <string>

using namespace tensorcore::python;

bool Library::bind(void *handle) {
#define TENSORCORE_FIND(NAME)                                                  \
  NAME = reinterpret_cast<decltype(NAME)>(dlsym(handle, #NAME));               \
  if (!NAME)                                                                   \
    return fail("the compiler's library lacks %s", #NAME);
  TENSORCORE_FOR_EACH_CALL(TENSORCORE_FIND)
#undef TENSORCORE_FIND
  return true;
}

bool Library::check(TcError *error) const {
  if (!error)
    return true;
  std::string message = tcErrorGetMessage(error);
  tcErrorDestroy(error);
  message.erase(message.find_last_not_of(" \n") + 1);
  return fail("%s", message.c_str());
}
