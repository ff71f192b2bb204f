//===- Process.cpp - The C API that is not about one function -------------===//

#include "tensorcore/Runtime/Activity.h"
#include "tensorcore/Runtime/Function.h"
#include "tensorcore/Version.h"

using namespace mlir::tensorcore;

const char *tcErrorGetMessage(const TcError *error) {
  return error->message.c_str();
}

void tcErrorDestroy(TcError *error) { delete error; }

const char *tcGetVersion(void) { return TENSORCORE_VERSION; }

TcError *tcTrimDeviceMemory(void) {
  for (runtime::CudaDevice *device : runtime::CudaDevice::getUsed())
    if (TcError *error = toC(device->trim()))
      return error;
  return nullptr;
}

void tcSetLog(TcLogLevel level, TcLogWriter *writer, void *context) {
  runtime::LogWriter forward;
  if (writer)
    forward = [=](runtime::LogLevel own, const char *message) {
      writer(context, TcLogLevel(own), message);
    };
  runtime::setLog(runtime::LogLevel(level), forward);
}

double tcGetTotal(TcTotal total) {
  return unsigned(total) < unsigned(runtime::Total::Count)
             ? runtime::getTotal(runtime::Total(total))
             : 0;
}
