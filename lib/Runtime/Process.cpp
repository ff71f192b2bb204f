//===- Process.cpp - The C API that is not about one function -------------===//

#include "ABI/Version.h"
#include "Runtime/Activity.h"
#include "Runtime/Function.h"

using namespace mlir::tensorcore;

const char *tcErrorGetMessage(const TcError *error) {
  return error->message.c_str();
}

void tcErrorDestroy(TcError *error) { delete error; }

const char *tcGetVersion(void) { return TENSORCORE_VERSION; }

/// Calls `act` on each device in use, and stops at the first failure.
static TcError *forEachDevice(runtime::Status (runtime::CudaDevice::*act)()) {
  for (runtime::CudaDevice *device : runtime::CudaDevice::getUsed())
    if (runtime::Status status = (device->*act)(); status.failed()) {
      runtime::log(runtime::LogLevel::Error, status.getMessage());
      return toC(status);
    }
  return nullptr;
}

TcError *tcPoll(void) {
  return forEachDevice(&runtime::CudaDevice::pollFailures);
}

TcError *tcWait(void) {
  TcError *error = forEachDevice(&runtime::CudaDevice::waitForAll);
  return error ? error : tcPoll();
}

TcError *tcTrimDeviceMemory(void) {
  return forEachDevice(&runtime::CudaDevice::trim);
}

TcError *tcFindDevice(const void *address, int32_t *ordinal) {
  return toC(runtime::findOrdinal(address, *ordinal));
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
