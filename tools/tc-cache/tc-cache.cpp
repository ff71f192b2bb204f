//===- tc-cache.cpp - Keeps the cache and the tuning database -------------===//

#include "Driver.h"
#include "Engine/Cache.h"
#include "Schedule/TuningDatabase.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::Error;
namespace cl = llvm::cl;

/// Replaces the control characters in a name, which a terminal would interpret.
static std::string toPrintable(StringRef text) {
  std::string line = text.str();
  std::replace_if(
      line.begin(), line.end(),
      [](unsigned char c) { return c < ' ' || c == 127; }, '?');
  return line;
}

static Error printCacheSize() {
  auto entries = listCache();
  if (!entries)
    return entries.takeError();
  double bytes = 0;
  for (const CacheEntry &entry : *entries)
    bytes += double(entry.bytes);
  llvm::outs() << llvm::formatv("{0} entries of {1:f1} MiB in {2}\n",
                                entries->size(), bytes / (1 << 20),
                                getCacheFolder());
  return Error::success();
}

static Error listEntries(StringRef tuningFolder) {
  auto entries = listCache();
  if (!entries)
    return entries.takeError();
  for (const CacheEntry &entry : *entries)
    llvm::outs() << llvm::formatv(
        "{0:%Y-%m-%d %H:%M} {1,8} KiB  {2}\n", entry.used,
        llvm::divideCeil(entry.bytes, 1024),
        toPrintable(entry.readLabel().value_or("(torn or foreign)")));
  if (Error error = printCacheSize())
    return error;

  size_t count = 0;
  Error error =
      TuningDatabase(tuningFolder).walk([&](const TuningResult &result) {
        ++count;
        llvm::outs() << llvm::formatv(
            "{0}: {1}\n  {2:f2} us{3} with {4}\n", toPrintable(result.key.gpu),
            toPrintable(result.key.problem), result.seconds * 1e6,
            result.key.objective == Objective::Energy
                ? llvm::formatv(" and {0:f3} mJ", result.joules * 1e3).str()
                : "",
            toPrintable(result.schedule));
      });
  llvm::outs() << count << " tuning results in " << tuningFolder << "\n";
  return error;
}

static Error prune(std::optional<uint64_t> bytes) {
  llvm::Expected<uint64_t> capacity = bytes ? *bytes : getCacheCapacity();
  if (!capacity)
    return capacity.takeError();
  if (Error error = pruneCache(*capacity))
    return error;
  return printCacheSize();
}

static Error clearTuning(StringRef folder) {
  auto kept = TuningDatabase(folder).clear();
  if (!kept)
    return kept.takeError();
  for (StringRef path : *kept)
    llvm::errs() << "note: keeping '" << toPrintable(path)
                 << "', which is no result of this database\n";
  llvm::outs() << "0 tuning results in " << folder << "\n";
  return Error::success();
}

static Error exportResults(StringRef folder, const std::string &path) {
  if (!llvm::sys::fs::is_directory(folder))
    return llvm::createStringError("there is no tuning database at '" + folder +
                                   "'");
  TuningDatabase database(folder);
  auto files = database.listFiles();
  if (!files)
    return files.takeError();
  if (Error error = checkOutputs(*files, {path}))
    return error;
  auto output = OutputFile::open(path);
  if (!output)
    return output.takeError();

  std::vector<TuningResult> results;
  Error unread = database.walk(
      [&](const TuningResult &result) { results.push_back(result); });
  // An earlier export may be the only copy of what is missing.
  llvm::sys::fs::file_status old;
  if ((unread || results.empty()) && !(*output)->isStream() &&
      !llvm::sys::fs::status(path, old) && old.getSize() > 0)
    return joinErrors(std::move(unread),
                      llvm::createStringError(
                          "not replacing '" + path + "', as '" + folder +
                          (results.empty() ? "' has no results"
                                           : "' cannot be read in full")));
  return joinErrors(writeFile(path, printTuningResults(results)),
                    std::move(unread));
}

static Error importResults(const TuningDatabase &database,
                           ArrayRef<std::string> paths) {
  // All files are read first, so that a bad one is found before anything
  // changes.
  std::vector<TuningResult> results;
  for (StringRef path : paths) {
    auto more = readTuningResults(path);
    if (!more)
      return more.takeError();
    llvm::append_range(results, *more);
  }
  size_t taken = 0;
  for (const TuningResult &result : results) {
    llvm::Expected<bool> stored = database.offer(result);
    if (!stored)
      return stored.takeError();
    taken += *stored;
  }
  llvm::outs() << "took " << taken << " of " << results.size()
               << " results; the database has the rest, or better\n";
  return Error::success();
}

int tensorcoreCacheMain(int argc, char **argv) {
  cl::OptionCategory category("tc-cache options");
  cl::opt<std::string> command(cl::Positional, cl::Required,
                               cl::desc("COMMAND"), cl::cat(category));
  cl::list<std::string> files(cl::Positional, cl::desc("[FILE...]"),
                              cl::cat(category));
  cl::opt<unsigned> mib("mib", cl::cat(category),
                        cl::desc("What prune leaves; by default the cap"));
  cl::opt<bool> tuning("tuning", cl::cat(category),
                       cl::desc("Have clear delete the tuning results too"));
  cl::opt<std::string> folder("tuning-db", cl::init(getTuningFolder()),
                              cl::desc("The folder of the tuning database"),
                              cl::cat(category));
  auto run = [&]() -> Error {
    bool sized = mib.getNumOccurrences();
    if ((sized && command != "prune") || (tuning && command != "clear"))
      return llvm::createStringError(
          "--mib is for prune, and --tuning for clear");
    if (folder.empty())
      return llvm::createStringError("there is no home folder; set "
                                     "TENSORCORE_CACHE_DIR");
    if (command == "export" && files.size() < 2)
      return exportResults(folder, files.empty() ? "-" : files[0]);
    if (command == "import" && !files.empty())
      return importResults(TuningDatabase(folder), files);
    if (command == "list" && files.empty())
      return listEntries(folder);
    if (command == "prune" && files.empty())
      return prune(sized ? std::optional(uint64_t(mib) << 20) : std::nullopt);
    if (command != "clear" || !files.empty())
      return llvm::createStringError(
          "expected list, prune, clear, export [FILE] or import FILE...");
    if (Error error = prune(0))
      return error;
    return tuning ? clearTuning(folder) : Error::success();
  };
  return runTool(argc, argv, category,
                 "Keeps the cache and the tuning database\n\n"
                 "  list            shows both\n"
                 "  prune           evicts the least recently used code\n"
                 "  clear           deletes all compiled code\n"
                 "  export [FILE]   writes the tuning results\n"
                 "  import FILE...  merges tuning results\n",
                 run);
}
