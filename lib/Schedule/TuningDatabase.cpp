//===- TuningDatabase.cpp - Schedules that were measured ------------------===//

#include "Schedule/TuningDatabase.h"

#include "Support/OutputFile.h"
#include "Support/Source.h"
#include "Support/Storage.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::tensorcore;
namespace json = llvm::json;

static constexpr int64_t kFormatVersion = 1;
static constexpr size_t kMaxScheduleBytes = 512;

namespace {
/// A file that no release would read.
struct DamagedError : llvm::ErrorInfo<DamagedError, llvm::StringError> {
  using ErrorInfo::ErrorInfo;
  // NOLINTNEXTLINE(readability-identifier-naming): LLVM looks for this name.
  static inline char ID = 0;
};
} // namespace

static StringRef spell(Objective objective) {
  return objective == Objective::Energy ? "energy" : "time";
}

bool TuningResult::supersedes(const TuningResult &other) const {
  return std::tie(other.candidates, joules, seconds) <
         std::tie(candidates, other.joules, other.seconds);
}

std::string tensorcore::printTuningResults(ArrayRef<TuningResult> results) {
  std::string text;
  llvm::raw_string_ostream os(text);
  json::OStream out(os, /*IndentSize=*/2);
  auto number = [&](StringRef name, double value) {
    out.attributeBegin(name);
    out.rawValue([&](raw_ostream &os) { os << llvm::format("%.6g", value); });
    out.attributeEnd();
  };
  auto print = [&](const TuningResult &result) {
    out.attribute("gpu", result.key.gpu);
    out.attribute("problem", result.key.problem);
    out.attribute("objective", spell(result.key.objective));
    out.attribute("schedule", result.schedule);
    number("us", result.seconds * 1e6);
    if (result.joules > 0)
      number("joules", result.joules);
    out.attribute("candidates", result.candidates);
    out.attribute("chip", result.chip);
    for (auto [name, figure] : kCardFigures)
      out.attribute(name, result.card.*figure);
  };
  out.object([&] {
    out.attribute("version", kFormatVersion);
    out.attributeArray("results", [&] {
      for (const TuningResult &result : results)
        out.object([&] { print(result); });
    });
  });
  return text + "\n";
}

static bool parseResult(const json::Value &value, TuningResult &result,
                        json::Path path) {
  json::ObjectMapper fields(value, path);
  std::string objective;
  if (!fields || !fields.map("gpu", result.key.gpu) ||
      !fields.map("problem", result.key.problem) ||
      !fields.map("objective", objective) ||
      !fields.map("schedule", result.schedule) ||
      !fields.map("us", result.seconds) ||
      !fields.mapOptional("joules", result.joules) ||
      !fields.map("candidates", result.candidates) ||
      !fields.map("chip", result.chip))
    return false;
  auto require = [&](bool holds, StringLiteral name, StringLiteral message) {
    if (!holds)
      path.field(name).report(message);
    return holds;
  };
  for (auto [name, figure] : kCardFigures)
    if (!fields.map(name, result.card.*figure) ||
        !require(result.card.*figure > 0, name, "expected a positive number"))
      return false;
  result.seconds *= 1e-6;
  result.key.objective =
      objective == "energy" ? Objective::Energy : Objective::Time;
  return require(objective == spell(result.key.objective), "objective",
                 "expected time or energy") &&
         require(result.schedule.size() <= kMaxScheduleBytes, "schedule",
                 "too long for a schedule") &&
         require(std::isfinite(result.seconds + result.joules), "us",
                 "expected finite measurements");
}

llvm::Expected<std::vector<TuningResult>>
tensorcore::readTuningResults(StringRef path) {
  auto file = readSource(path);
  if (!file)
    return file.takeError();
  auto refuse = [&](const Twine &why) {
    return llvm::make_error<DamagedError>("'" + path + "': " + why,
                                          llvm::inconvertibleErrorCode());
  };
  llvm::Expected<json::Value> parsed = json::parse((*file)->getBuffer());
  if (!parsed)
    return refuse("not JSON: " + toString(parsed.takeError()));
  const json::Object *top = parsed->getAsObject();
  std::optional<int64_t> version =
      top ? top->getInteger("version") : std::nullopt;
  if (version > kFormatVersion)
    return llvm::createFileError(
        path, llvm::createStringError("a later release wrote it, in version " +
                                      Twine(*version)));
  const json::Array *list = top ? top->getArray("results") : nullptr;
  if (!list || version != kFormatVersion)
    return refuse("not a file of tuning results");

  std::vector<TuningResult> results(list->size());
  json::Path::Root root("results");
  for (auto [index, value] : llvm::enumerate(*list))
    if (!parseResult(value, results[index], json::Path(root).index(index)))
      return refuse(toString(root.getError()));
  return results;
}

std::string TuningDatabase::getPath(const TuningKey &key) const {
  return folder + "/" +
         Digest()
             .add(key.gpu)
             .add(key.problem)
             .add(spell(key.objective))
             .get() +
         ".json";
}

llvm::Expected<std::optional<TuningResult>>
TuningDatabase::find(const TuningKey &key) const {
  std::string path = getPath(key);
  if (!llvm::sys::fs::exists(path))
    return std::nullopt;
  llvm::Expected<std::vector<TuningResult>> results = readTuningResults(path);
  if (!results)
    return results.takeError();
  for (TuningResult &result : *results)
    if (getPath(result.key) == path)
      return std::move(result);
  return std::nullopt;
}

llvm::Expected<std::optional<TuningResult>>
TuningDatabase::findRival(const TuningKey &key) const {
  return llvm::handleExpected(
      find(key), [] { return std::optional<TuningResult>(); },
      [](const DamagedError &) {});
}

llvm::Expected<bool>
TuningDatabase::offer(const TuningResult &result,
                      function_ref<bool(const TuningResult &)> counts) const {
  auto file = OutputFile::open(getPath(result.key), FileUse::Record);
  if (!file)
    return file.takeError();
  FileLock lock((*file)->getTarget());
  auto rival = findRival(result.key);
  if (!rival)
    return rival.takeError();
  if (*rival && !result.supersedes(**rival) && (!counts || counts(**rival)))
    return false;
  if (llvm::Error error = (*file)->write(printTuningResults(result)))
    return error;
  if (llvm::Error error = (*file)->commit())
    return error;
  return true;
}

llvm::Expected<std::vector<std::string>> TuningDatabase::listFiles() const {
  llvm::Expected<std::vector<std::string>> paths = listDigestFiles(folder);
  // A file with another suffix is still being written, or is not ours.
  if (paths)
    llvm::erase_if(*paths, [](StringRef path) {
      return llvm::sys::path::filename(path).substr(Digest::kDigits) != ".json";
    });
  return paths;
}

llvm::Error
TuningDatabase::walk(function_ref<void(const TuningResult &)> visit) const {
  llvm::Expected<std::vector<std::string>> paths = listFiles();
  if (!paths)
    return paths.takeError();
  llvm::Error errors = llvm::Error::success();
  for (StringRef path : *paths) {
    if (auto results = readTuningResults(path))
      llvm::for_each(*results, visit);
    else
      errors = llvm::joinErrors(std::move(errors), results.takeError());
  }
  return errors;
}

/// Whether the file starts as `printTuningResults` does, in any version. A
/// damaged file usually still does.
static bool startsAsResults(StringRef path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  StringRef text = file ? (*file)->getBuffer() : "";
  return text.consume_front("{\n  \"version\": ") &&
         text.drop_while(llvm::isDigit)
             .starts_with(",\n  \"results\": [\n    {\n      \"gpu\": ");
}

llvm::Expected<std::vector<std::string>> TuningDatabase::clear() const {
  llvm::Expected<std::vector<std::string>> paths = listFiles();
  if (!paths)
    return paths.takeError();
  auto isOurs = [&](StringRef path) {
    auto results = llvm::expectedToOptional(readTuningResults(path));
    if (!results)
      return startsAsResults(path);
    // An export that is named by its hash reads too, but has no key's name.
    return results->size() == 1 &&
           llvm::sys::fs::equivalent(getPath(results->front().key), path);
  };
  std::vector<std::string> kept;
  for (std::string &path : *paths) {
    if (!llvm::sys::fs::is_regular_file(path) || !isOurs(path))
      kept.push_back(std::move(path));
    else if (std::error_code code = llvm::sys::fs::remove(path))
      return llvm::createFileError(path, code);
  }
  return kept;
}
