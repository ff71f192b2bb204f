//===- Report.cpp - What tc-run prints ------------------------------------===//

#include "Report.h"

#include "Profile.h"
#include "Support/Source.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

SmallVector<std::string> RunReport::getFailures() const {
  SmallVector<std::string> failures;
  for (const std::optional<CheckResult> *result : {&check, &sourceCheck})
    if (*result)
      failures.append((*result)->failures);
  return failures;
}

static void printCheck(const CheckResult &check, raw_ostream &os) {
  if (check.sampled())
    os << "sampled all over, " << check.checked << " of ";
  else
    os << "all ";
  os << check.elements << " elements; the worst error is "
     << llvm::format("%.3g", check.worst) << " of its bound\n";
}

static llvm::json::Object describeCheck(const CheckResult &check) {
  return llvm::json::Object{{"passed", check.passed()},
                            {"checked", check.checked},
                            {"elements", check.elements},
                            {"sampled", check.sampled()},
                            // JSON has no infinity.
                            {"worst", std::isfinite(check.worst)
                                          ? std::optional<double>(check.worst)
                                          : std::nullopt}};
}

void RunReport::print(const Program &program, raw_ostream &os) const {
  os << "ran @" << program.getEntry() << " on " << device << " (" << deviceName
     << ")\n";
  if (check) {
    printCheck(*check, os << "check " << (passed() ? "passed: " : "failed: "));
    os << "  against the source: ";
    if (sourceCheck && (sourceCheck->checked > 0 || !sourceCheck->sampled()))
      printCheck(*sourceCheck, os);
    else
      os << "no element could be compared\n";
  }
  if (timing)
    os << llvm::formatv("bench: {0:F2} us, {1:F1} TFLOP/s, {2:P1} of peak\n",
                        timing->seconds * 1e6, timing->flopsPerSecond / 1e12,
                        timing->peakShare);
  if (profile)
    printProfile(*profile, os);
}

void RunReport::printJSON(const Program &program, raw_ostream &os) const {
  using llvm::json::Object;
  llvm::json::Array explanation;
  for (const Explanation &decision : program.getExplanation())
    explanation.push_back(Object{{"location", toValidUTF8(decision.location)},
                                 {"variant", decision.variant},
                                 {"topic", decision.topic},
                                 {"text", toValidUTF8(decision.text)}});
  Object report{{"entry", toValidUTF8(program.getEntry())},
                {"device", device},
                {"chip", program.getChip().name},
                {"assembler", nullptr},
                {"workspace_bytes", workspaceBytes},
                {"explanation", std::move(explanation)}};
  if (!assembler.empty())
    report["assembler"] = assembler;
  if (check) {
    Object checks = describeCheck(*check);
    checks["passed"] = passed();
    checks["source"] = nullptr;
    if (sourceCheck)
      checks["source"] = describeCheck(*sourceCheck);
    report["check"] = std::move(checks);
  }
  if (timing)
    report["bench"] = Object{{"us", timing->seconds * 1e6},
                             {"tflops", timing->flopsPerSecond / 1e12},
                             {"peak_share", timing->peakShare}};
  if (profile)
    report["profile"] = describeProfile(*profile);
  os << llvm::formatv("{0:2}\n", llvm::json::Value(std::move(report)));
}
