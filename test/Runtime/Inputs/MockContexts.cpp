//===- MockContexts.cpp - The mock's contexts and streams -----------------===//

#include "Mock.h"

#include <atomic>
#include <utility>

using namespace mock;

namespace {
struct Stream {
  Context *context;
  unsigned flags;
  Graph *graph = nullptr;
  uint64_t capture = 0;
};

/// Work ends only when something waits.
struct Event {
  int waitsBefore = 0;
};
} // namespace

static auto &primaries = *new std::map<int, Context>;
static auto &streams = *new std::map<void *, Stream *>;
static thread_local Context *stack[16] = {};
static thread_local int depth = 0;
static std::atomic<int> waits = 0, contexts = 0, captures = 0;

static Context *getPrimary(int ordinal) {
  std::lock_guard lock(mutex);
  Context &primary = primaries[ordinal];
  if (!primary.owner)
    primary = {ordinal, 0, &primary};
  return &primary;
}

/// Returns null for a default stream, or for a handle that a test made up.
static Stream *findStream(void *handle) {
  std::lock_guard lock(mutex);
  auto found = streams.find(handle);
  return found == streams.end() ? nullptr : found->second;
}

Context *mock::getCurrentContext() { return stack[depth]; }

Context *mock::getContextOf(void *stream) {
  if (Stream *known = findStream(stream))
    return known->context;
  return uintptr_t(stream) <= 2 ? getCurrentContext() : getPrimary(0);
}

void mock::requireAlive(const Context &context) {
  if (!context.isDestroyed)
    return;
  std::fputs("mock: a context was used after its end\n", stderr);
  std::abort();
}

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {
int cuDevicePrimaryCtxRetain(void **context, int ordinal) {
  return answer(context, getPrimary(ordinal));
}

int cuDevicePrimaryCtxGetState(int ordinal, unsigned *, int *isActive) {
  std::lock_guard lock(mutex);
  return answer(isActive, primaries.count(ordinal));
}

int cuCtxPushCurrent_v2(void *context) {
  requireAlive(*(stack[++depth] = static_cast<Context *>(context)));
  return Success;
}

int cuCtxPopCurrent_v2(void **context) {
  return depth ? answer(context, stack[depth--]) : InvalidContext;
}

int cuCtxCreate_v2(void **context, unsigned, int ordinal) {
  auto *made = new Context{ordinal, uint64_t(++contexts), nullptr};
  return cuCtxPushCurrent_v2(*context = made->owner = made);
}

/// Creates a green context and makes it current, as `cuCtxCreate` does.
int mockCreateGreenContext(void **context, int smCount) {
  *context = new Context{0, uint64_t(++contexts), getPrimary(0), smCount};
  return cuCtxPushCurrent_v2(*context);
}

int cuCtxDestroy_v2(void *context) {
  static_cast<Context *>(context)->isDestroyed = true;
  freeMemoryOf(*static_cast<Context *>(context));
  depth -= getCurrentContext() == context;
  return Success;
}

int cuCtxGetCurrent(void **context) {
  return answer(context, getCurrentContext());
}

int cuCtxGetDevice(int *ordinal) {
  return depth ? answer(ordinal, getCurrentContext()->ordinal) : InvalidContext;
}

int cuCtxGetId(void *context, uint64_t *id) {
  return answer(id, static_cast<Context *>(context)->id);
}

int cuCtxGetDevResource(void *context, SMResource *resource, int) {
  return answer(&resource->smCount, static_cast<Context *>(context)->smCount);
}

int cuThreadExchangeStreamCaptureMode(int *) { return Success; }

int cuStreamCreate(void **stream, unsigned flags) {
  auto *made = new Stream{getCurrentContext(), flags};
  std::lock_guard lock(mutex);
  return answer(stream, streams[made] = made);
}

int cuStreamDestroy_v2(void *stream) {
  std::lock_guard lock(mutex);
  delete streams.extract(stream).mapped();
  return Success;
}

int cuStreamGetCtx(void *stream, void **context) {
  return answer(context, getContextOf(stream));
}

int cuStreamGetGreenCtx(void *stream, void **green) {
  Context *context = getContextOf(stream);
  return answer(green, context->owner == context ? nullptr : context);
}

int cuStreamSynchronize(void *) {
  trace("waited");
  ++waits;
  return Success;
}

int cuCtxSynchronize() { return cuStreamSynchronize(nullptr); }

int cuEventCreate(void **event, unsigned) { return answer(event, new Event); }

int cuEventDestroy_v2(void *event) {
  delete static_cast<Event *>(event);
  return Success;
}

int cuEventRecord(void *event, void *) {
  return answer(&static_cast<Event *>(event)->waitsBefore, waits.load());
}

int cuEventQuery(void *event) {
  return waits > static_cast<Event *>(event)->waitsBefore ? Success : NotReady;
}

int cuStreamWaitEvent(void *, void *, unsigned) { return Success; }

int cuStreamBeginCapture_v2(void *handle, int) {
  Stream &stream = *findStream(handle);
  if (!getSetting("MOCK_CUDA_GRAPHS", 0)) {
    std::fprintf(stderr, "mock: refused to capture a %s stream\n",
                 stream.flags ? "non-blocking" : "blocking");
    return InvalidValue;
  }
  stream.graph = new Graph;
  stream.capture = captures++;
  return Success;
}

int cuStreamEndCapture(void *stream, void **graph) {
  return answer(graph, std::exchange(findStream(stream)->graph, nullptr));
}

int cuStreamGetCaptureInfo_v2(void *handle, int *state, uint64_t *capture,
                              void **graph, void **, size_t *) {
  Stream *stream = findStream(handle);
  if (!stream || !stream->graph)
    return answer(state, NotCapturing);
  if (capture)
    *capture = stream->capture;
  if (graph)
    *graph = stream->graph;
  return answer(state, Capturing);
}
}
// NOLINTEND(readability-identifier-naming)
