//===- Sweep.cpp - Measured times of schedules ----------------------------===//

#include "Sweep.h"
#include "Support/Source.h"
#include "llvm/Support/LineIterator.h"

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::createStringError;
namespace json = llvm::json;

namespace {
struct Record {
  std::string id, source, schedule;
  double us = 0, defaultUs = 0;
  bool right = false;
  std::map<std::string, json::Value> target;
};
} // namespace

static llvm::Expected<Record> parseRecord(StringRef line) {
  llvm::Expected<json::Value> value = json::parse(line);
  if (!value)
    return createStringError("not JSON: " + toString(value.takeError()));
  Record record;
  json::Path::Root root("the line");
  json::ObjectMapper fields(*value, root);
  if (!fields || !fields.map("id", record.id) ||
      !fields.map("source", record.source) ||
      !fields.map("schedule", record.schedule) ||
      !fields.map("us", record.us) ||
      !fields.map("default_us", record.defaultUs) ||
      !fields.map("right", record.right))
    return root.getError();
  const json::Object *target = value->getAsObject()->getObject("target");
  if (!target)
    return createStringError("'target' must be an object");
  for (const auto &entry : *target)
    record.target.emplace(entry.first.str(), entry.second);
  for (double time : {record.us, record.defaultUs})
    if (time < 1e-3 || time > 1e9)
      return createStringError("a time must be from 1e-3 to 1e9 microseconds");
  return record;
}

static llvm::Expected<PipelineOptions> getOptions(const Record &record) {
  PipelineOptions options;
  for (auto [name, value] : record.target) {
    std::string flag = name;
    llvm::replace(flag, '_', '-');
    std::optional<StringRef> text = value.getAsString();
    if (llvm::Error error = options.set(
            flag, text ? text->str() : llvm::formatv("{0}", value).str()))
      return error;
  }
  return options;
}

static llvm::Error
addLine(MLIRContext &context, StringRef line,
        llvm::MapVector<std::string, SweptOp, llvm::StringMap<unsigned>> &ops) {
  llvm::Expected<Record> record = parseRecord(line);
  if (!record)
    return record.takeError();
  // Which schedule the compiler chose depends on the constants that it had.
  if (!record->right || record->schedule.empty())
    return llvm::Error::success();
  llvm::Expected<PipelineOptions> options = getOptions(*record);
  if (!options)
    return options.takeError();
  auto source = makeSource(record->source, "source");
  if (!source)
    return source.takeError();
  llvm::Expected<RankedOp> ranked =
      rankOp(context, std::move(*source), *options, Calibration());
  if (!ranked)
    return ranked.takeError();
  if (!ranked->family->sizes.isStatic())
    return createStringError("the op's sizes must be static");

  Schedule schedule = ranked->schedules.front();
  double chosen = record->defaultUs / 1e6 / double(ranked->links);
  SweptOp &swept =
      ops.try_emplace(
             record->id,
             SweptOp{record->id, std::move(*ranked), {}, HUGE_VAL, chosen})
          .first->second;
  // The clock drifts between heats, and each heat also timed the default.
  double seconds = swept.chosenSeconds * record->us / record->defaultUs;
  swept.timed.push_back({schedule, seconds});
  swept.bestSeconds = std::min(swept.bestSeconds, seconds);
  return llvm::Error::success();
}

llvm::Error tensorcore::readSweep(MLIRContext &context, StringRef path,
                                  std::vector<SweptOp> &ops) {
  auto file = readSource(path);
  if (!file)
    return file.takeError();
  llvm::MapVector<std::string, SweptOp, llvm::StringMap<unsigned>> found;
  for (llvm::line_iterator line(**file); !line.is_at_end(); ++line)
    if (!line->trim().empty())
      if (llvm::Error error = addLine(context, *line, found))
        return createStringError(path + ":" + Twine(line.line_number()) +
                                 ": error: " + toString(std::move(error)));
  if (found.empty())
    return createStringError(path + " has no time of a pinned schedule");
  llvm::move(llvm::make_second_range(found), std::back_inserter(ops));
  return llvm::Error::success();
}
