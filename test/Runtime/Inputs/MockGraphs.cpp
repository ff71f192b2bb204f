//===- MockGraphs.cpp - The mock's graphs ---------------------------------===//

#include "Mock.h"

using namespace mock;

static int describe(GraphNode &node, const KernelNode &given) {
  node.kernel = given;
  node.parameters = copyParameters(given.function, given.parameters);
  return Success;
}

/// A node's handle is its position in the chain, counted from 1.
static GraphNode &findNode(void *graph, void *node) {
  return static_cast<Graph *>(graph)->nodes.at(uintptr_t(node) - 1);
}

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {
int cuGraphCreate(void **graph, unsigned) { return answer(graph, new Graph); }

int cuGraphDestroy(void *graph) {
  delete static_cast<Graph *>(graph);
  return Success;
}

int cuGraphAddKernelNode_v2(void **node, void *graph, void *const *, size_t,
                            const KernelNode *kernel) {
  std::vector<GraphNode> &nodes = static_cast<Graph *>(graph)->nodes;
  describe(nodes.emplace_back(), *kernel);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): never dereferenced.
  return answer(node, reinterpret_cast<void *>(nodes.size()));
}

int cuGraphAddDependencies_v2(void *graph, void *const *from, void *const *to,
                              const GraphEdge *edge, size_t count) {
  if (count != 1 || uintptr_t(*from) + 1 != uintptr_t(*to))
    return InvalidValue;
  return answer(&findNode(graph, *to).edge, *edge);
}

int cuGraphInstantiateWithFlags(void **executable, void *graph, uint64_t) {
  if (getSetting("MOCK_CUDA_REFUSE_GRAPH", 0))
    return OutOfMemory;
  trace("built a graph");
  return answer(executable, new Graph(*static_cast<Graph *>(graph)));
}

int cuGraphExecDestroy(void *executable) {
  trace("destroyed a graph");
  return cuGraphDestroy(executable);
}

int cuGraphExecKernelNodeSetParams_v2(void *executable, void *node,
                                      const KernelNode *kernel) {
  trace("updated a node");
  return describe(findNode(executable, node), *kernel);
}

int cuLaunchKernelEx(const LaunchConfig *, void *, void **, void **);

int cuGraphLaunch(void *executable, void *stream) {
  trace("replayed a graph");
  std::vector<GraphNode> &nodes = static_cast<Graph *>(executable)->nodes;
  for (GraphNode &node : nodes) {
    if (!node.edge && &node != &nodes.front())
      return InvalidValue;
    const KernelNode &kernel = node.kernel;
    LaunchAttribute overlap{LaunchAttribute::StreamSerialization, {1}};
    LaunchConfig config{{kernel.grid[0], kernel.grid[1], kernel.grid[2]},
                        {kernel.block[0], kernel.block[1], kernel.block[2]},
                        kernel.sharedBytes,
                        stream,
                        &overlap,
                        node.edge ? node.edge->type : 0U};
    std::vector<void *> parameters;
    parameters.reserve(node.parameters.size());
    for (std::string &parameter : node.parameters)
      parameters.push_back(parameter.data());
    if (int result = cuLaunchKernelEx(&config, kernel.function,
                                      parameters.data(), nullptr))
      return result;
  }
  return Success;
}

int cuUserObjectCreate(void **object, void *owned, void (*release)(void *),
                       unsigned, unsigned) {
  return answer(object, new UserObject(owned, release));
}

int cuUserObjectRelease(void *object, unsigned) {
  delete static_cast<UserObject *>(object);
  return Success;
}

int cuGraphRetainUserObject(void *graph, void *object, unsigned, unsigned) {
  static_cast<Graph *>(graph)->objects.push_back(
      *static_cast<UserObject *>(object));
  return Success;
}
}
// NOLINTEND(readability-identifier-naming)
