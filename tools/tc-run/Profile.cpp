//===- Profile.cpp - Each kernel's time, in three forms -------------------===//

#include "Profile.h"

#include "Support/Source.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::json::Object;

static double getTFlops(const KernelTiming &kernel) {
  return kernel.launch.work.countOperations() / kernel.seconds / 1e12;
}

static double getGBps(const KernelTiming &kernel) {
  return double(kernel.launch.work.bytes) / kernel.seconds / 1e9;
}

void tensorcore::printProfile(ArrayRef<KernelTiming> kernels, raw_ostream &os) {
  os << "       us  TFLOP/s    GB/s  roofline  kernel\n";
  for (const KernelTiming &kernel : kernels)
    os << llvm::formatv("{0,9:f2} {1,8:f1} {2,7:f0} {3,9:P0}  {4} at {5}\n",
                        kernel.seconds * 1e6, getTFlops(kernel),
                        getGBps(kernel),
                        kernel.rooflineSeconds / kernel.seconds,
                        kernel.launch.name, kernel.launch.location);
}

static Object describeKernel(const KernelTiming &kernel) {
  return Object{{"kernel", kernel.launch.name},
                {"location", toValidUTF8(kernel.launch.location)},
                {"grid", kernel.launch.blocks},
                {"block", kernel.launch.threads},
                {"us", kernel.seconds * 1e6},
                {"tflops", getTFlops(kernel)},
                {"gbps", getGBps(kernel)},
                {"roofline_share", kernel.rooflineSeconds / kernel.seconds}};
}

llvm::json::Array tensorcore::describeProfile(ArrayRef<KernelTiming> kernels) {
  llvm::json::Array all;
  for (const KernelTiming &kernel : kernels)
    all.push_back(describeKernel(kernel));
  return all;
}

std::string tensorcore::formatTrace(ArrayRef<KernelTiming> kernels,
                                    StringRef entry, StringRef device) {
  llvm::json::Array events;
  auto add = [&](StringRef phase, StringRef name, Object event) {
    event["ph"] = phase;
    event["name"] = toValidUTF8(name);
    event["pid"] = event["tid"] = 1;
    events.push_back(std::move(event));
  };
  add("M", "process_name", Object{{"args", Object{{"name", device}}}});
  add("M", "thread_name",
      Object{{"args", Object{{"name", toValidUTF8(entry)}}}});
  // Rounding to whole nanoseconds keeps neighboring events from overlapping.
  double start = 0;
  for (const KernelTiming &kernel : kernels) {
    double length = std::round(kernel.seconds * 1e9);
    add("X", kernel.launch.name,
        Object{{"ts", start / 1e3},
               {"dur", length / 1e3},
               {"args", describeKernel(kernel)}});
    start += length + 1;
  }
  return llvm::formatv(
      "{0:2}\n", llvm::json::Value(Object{{"traceEvents", std::move(events)}}));
}
