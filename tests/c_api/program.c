// Prints what the C API does. expected.txt is what it prints when linked with libtensorflow.
//
//   program GRAPH_DEF SAVED_MODELS_FOLDER
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensorflow/c/c_api.h>

#define LONG_TEXT "a string that is too long to lie in place"

static TF_Status* status;
static TF_Buffer* graph_def;

static void PrintCode(const char* what) {
  printf("%s: code %d%s\n", what, (int)TF_GetCode(status),
         *TF_Message(status) ? ", explained" : "");
}

static void PrintDims(const int64_t* dims, int count) {
  printf(count < 0 ? " ?" : " [");
  for (int i = 0; i < count; ++i) printf("%s%d", i > 0 ? "," : "", (int)dims[i]);
  if (count >= 0) printf("]");
}

static void PrintAndDelete(TF_Tensor* tensor) {
  if (tensor == NULL) {
    puts("  null");
    return;
  }
  int64_t dims[8];
  for (int i = 0; i < TF_NumDims(tensor); ++i) dims[i] = TF_Dim(tensor, i);
  printf("  type %d", (int)TF_TensorType(tensor));
  PrintDims(dims, TF_NumDims(tensor));
  printf(" in %d bytes:", (int)TF_TensorByteSize(tensor));
  const void* data = TF_TensorData(tensor);
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); ++i) {
    if (TF_TensorType(tensor) == TF_FLOAT) printf(" %g", ((const float*)data)[i]);
    if (TF_TensorType(tensor) == TF_INT32) printf(" %d", ((const int32_t*)data)[i]);
    if (TF_TensorType(tensor) == TF_INT64) printf(" %d", (int)((const int64_t*)data)[i]);
    if (TF_TensorType(tensor) != TF_STRING) continue;
    const TF_TString* text = (const TF_TString*)data + i;
#ifdef TF_TSTRING_LITTLE_ENDIAN  // TensorFlow's header reads the layout itself
    printf(" '%.*s'", (int)TF_TString_GetSize(text), TF_TString_GetDataPointer(text));
#else
    printf(" '%.*s'", (int)TF_StringGetSize(text), TF_StringGetDataPointer(text));
#endif
  }
  puts("");
  TF_DeleteTensor(tensor);
}

// A vector, or with a negative `rows` a scalar, or with `columns` a matrix.
static TF_Tensor* Make(TF_DataType type, int rows, int columns, const void* values) {
  const int64_t dims[] = {rows, columns};
  const size_t bytes = TF_DataTypeSize(type) * abs(rows) * (columns > 0 ? columns : 1);
  TF_Tensor* tensor = TF_AllocateTensor(type, dims, (rows >= 0) + (columns > 0), bytes);
  if (bytes > 0) memcpy(TF_TensorData(tensor), values, bytes);
  return tensor;
}

static TF_Tensor* MakeViews(const char* first, const char* second) {
  const int64_t count = 2;
  TF_Tensor* tensor = TF_AllocateTensor(TF_STRING, &count, 1, 2 * sizeof(TF_TString));
  TF_TString* items = TF_TensorData(tensor);
  TF_StringInit(items);
  TF_StringInit(items + 1);
  TF_StringAssignView(items, first, strlen(first));
  TF_StringAssignView(items + 1, second, strlen(second));
  return tensor;
}

static TF_Output At(TF_Graph* graph, const char* name, int index) {
  const TF_Output output = {TF_GraphOperationByName(graph, name), index};
  return output;
}

static const TF_Output kNone = {NULL, 0};

// Feeds, fetches and targets at most one each, and deletes the value.
static void Run(const char* what, TF_Session* session, TF_Output feed, TF_Tensor* value,
                TF_Output fetch, const TF_Operation* target) {
  TF_Tensor* result = NULL;
  TF_SessionRun(session, NULL, &feed, &value, value != NULL, &fetch, &result, fetch.oper != NULL,
                &target, target != NULL, NULL, status);
  TF_DeleteTensor(value);
  PrintCode(what);
  if (result != NULL) PrintAndDelete(result);
}

static void Import(TF_Graph* graph, const TF_Buffer* buffer, const char* prefix) {
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, prefix);
  TF_GraphImportGraphDef(graph, buffer, options, status);
  TF_DeleteImportGraphDefOptions(options);
}

static TF_Graph* NewGraph(void) {
  TF_Graph* graph = TF_NewGraph();
  Import(graph, graph_def, "");
  return graph;
}

static TF_Session* NewSession(TF_Graph* graph) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_SetConfig(options, "\x10\x01\x28\x01", 4, status);  // one thread in each pool
  TF_Session* session = TF_NewSession(graph, options, status);
  TF_DeleteSessionOptions(options);
  return session;
}

static void PrintPayload(const char* key, const char* value, void* capture) {
  printf("%s %s=%s\n", (const char*)capture, key, value);
}

static void Statuses(void) {
  TF_SetStatus(status, TF_ABORTED, "why");
  printf("set: %d '%s'\n", (int)TF_GetCode(status), TF_Message(status));
  TF_SetPayload(status, "key", "value");
  TF_ForEachPayload(status, PrintPayload, "payload");
  TF_SetStatus(status, TF_OK, "dropped");
  PrintCode("reset");
  TF_SetStatusFromIOError(status, ENOENT, "file");
  printf("errno: %d '%s'\n", (int)TF_GetCode(status), TF_Message(status));
  printf("version: %.4s\n", TF_Version());

  TF_DeleteStatus(NULL);
  TF_DeleteBuffer(NULL);
  TF_DeleteTensor(NULL);
  TF_DeleteGraph(NULL);
  TF_DeleteImportGraphDefOptions(NULL);
  TF_DeleteImportGraphDefResults(NULL);
  TF_DeleteSessionOptions(NULL);
  TF_DeleteSession(NULL, status);
  PrintCode("null deletes");
}

static void CountCall(void* data, size_t length, void* calls) {
  *(int*)calls += data != NULL && length > 0;
}

static void Tensors(void) {
  printf("sizes:");
  for (int type = TF_FLOAT; type <= TF_UINT64; ++type) printf(" %d", (int)TF_DataTypeSize(type));
  puts("");

  static float values[32] __attribute__((aligned(64))) = {1, 2, 3, 4, 5, 6};
  const int64_t dims[] = {2, 3}, flat = 6;
  int calls = 0;
  TF_Tensor* tensor = TF_NewTensor(TF_FLOAT, dims, 2, values, 24, CountCall, &calls);
  printf("lent: in place %d, movable %d\n", TF_TensorData(tensor) == values,
         TF_TensorMaybeMove(tensor) != NULL);
  TF_Tensor* bits = Make(TF_INT32, 0, 0, NULL);
  TF_TensorBitcastFrom(tensor, TF_INT32, bits, dims, 1, status);
  PrintCode("bitcast to another size");
  TF_TensorBitcastFrom(tensor, TF_INT32, bits, &flat, 1, status);
  PrintAndDelete(tensor);
  printf("deallocations while shared: %d\n", calls);
  TF_SetShape(bits, dims, 2);
  PrintAndDelete(bits);
  printf("deallocations: %d\n", calls);

  PrintAndDelete(TF_NewTensor(TF_FLOAT, dims, 2, values, 23, CountCall, &calls));
  printf("deallocations after too few bytes: %d\n", calls);
  tensor = TF_NewTensor(TF_FLOAT, NULL, 0, (char*)values + 101, 4, CountCall, &calls);
  printf("misaligned: deallocations %d, aligned %d\n", calls, TF_TensorIsAligned(tensor));
  PrintAndDelete(tensor);

  tensor = Make(TF_FLOAT, 2, 0, values);
  printf("own: movable %d\n", TF_TensorMaybeMove(tensor) == tensor);
  TF_DeleteTensor(tensor);

  TF_TString text;
  TF_StringInit(&text);
  for (int size = 0; size <= 33; size += size == 22 ? 1 : size == 23 ? 10 : 11) {
    TF_StringCopy(&text, LONG_TEXT, size);
    printf("string: type %d, size %d of %d, '%s'\n", (int)TF_StringGetType(&text),
           (int)TF_StringGetSize(&text), (int)TF_StringGetCapacity(&text),
           TF_StringGetDataPointer(&text));
  }
  TF_StringDealloc(&text);
}

static void Operations(TF_Graph* graph) {
  size_t position = 0;
  for (TF_Operation* oper; (oper = TF_GraphNextOperation(graph, &position)) != NULL;) {
    printf("%s = %s(", TF_OperationName(oper), TF_OperationOpType(oper));
    for (TF_Input input = {oper, 0}; input.index < TF_OperationNumInputs(oper); ++input.index) {
      const TF_Output source = TF_OperationInput(input);
      printf("%s:%d of type %d; ", TF_OperationName(source.oper), source.index,
             (int)TF_OperationInputType(input));
    }
    TF_Operation* control;
    if (TF_OperationGetControlInputs(oper, &control, 1) > 0)
      printf("^%s", TF_OperationName(control));
    printf(") on '%s', awaited by %d\n", TF_OperationDevice(oper),
           TF_OperationNumControlOutputs(oper));
    for (TF_Output output = {oper, 0}; output.index < TF_OperationNumOutputs(oper);
         ++output.index) {
      int64_t dims[8];
      const int rank = TF_GraphGetTensorNumDims(graph, output, status);
      TF_GraphGetTensorShape(graph, output, dims, rank, status);
      printf("  type %d", (int)TF_OperationOutputType(output));
      PrintDims(dims, rank);
      printf(", read by %d\n", TF_OperationOutputNumConsumers(output));
    }
  }
  printf("unknown name: %d\n", At(graph, "nothing", 0).oper != NULL);
  printf("lists: %d %d\n", TF_OperationInputListLength(At(graph, "sum", 0).oper, "inputs", status),
         TF_OperationOutputListLength(At(graph, "columns", 0).oper, "output", status));
  TF_OperationInputListLength(At(graph, "sum", 0).oper, "nothing", status);
  PrintCode("unknown argument");

  int64_t dims[] = {5, 5, 5};
  TF_GraphGetTensorShape(graph, At(graph, "x", 0), dims, 3, status);
  PrintCode("shape of another rank");
  TF_GraphSetTensorShape(graph, At(graph, "x", 0), dims, 2, status);
  PrintCode("conflicting shape");
  TF_GraphSetTensorShape(graph, At(graph, "ids", 0), dims, 3, status);
  printf("refined rank: %d\n", TF_GraphGetTensorNumDims(graph, At(graph, "ids", 0), status));
}

static void Attributes(TF_Graph* graph) {
  const char* names[][2] = {{"x", "shape"},       {"ids", "shape"},      {"x", "dtype"},
                            {"w", "value"},       {"y", "transpose_a"},  {"twice", "separator"},
                            {"notes", "_ints"},   {"notes", "_strings"}, {"notes", "_shapes"},
                            {"notes", "_tensors"}};
  for (size_t i = 0; i < sizeof(names) / sizeof(*names); ++i) {
    const TF_AttrMetadata about =
        TF_OperationGetAttrMetadata(At(graph, names[i][0], 0).oper, names[i][1], status);
    const int has_size = about.type == TF_ATTR_STRING || about.type == TF_ATTR_SHAPE;
    printf("%s.%s: list %d of %d, type %d, size %d\n", names[i][0], names[i][1], about.is_list,
           (int)about.list_size, (int)about.type, has_size ? (int)about.total_size : -1);
  }
  TF_Operation *x = At(graph, "x", 0).oper, *notes = At(graph, "notes", 0).oper;
  int64_t ints[3] = {0}, *shapes[2];
  float floats[3];
  unsigned char bools[3];
  TF_DataType types[3];
  TF_OperationGetAttrInt(At(graph, "columns", 0).oper, "num", ints, status);
  TF_OperationGetAttrIntList(notes, "_ints", ints + 1, 2, status);
  TF_OperationGetAttrFloat(notes, "_float", floats, status);
  TF_OperationGetAttrFloatList(notes, "_floats", floats + 1, 2, status);
  TF_OperationGetAttrBool(notes, "_bool", bools, status);
  TF_OperationGetAttrBoolList(notes, "_bools", bools + 1, 2, status);
  TF_OperationGetAttrType(x, "dtype", types, status);
  TF_OperationGetAttrTypeList(notes, "_types", types + 1, 2, status);
  for (int i = 0; i < 3; ++i)
    printf("%d %g %d %d\n", (int)ints[i], floats[i], bools[i], (int)types[i]);

  int ranks[2];
  TF_OperationGetAttrShape(x, "shape", ints, 2, status);
  PrintDims(ints, 2);
  TF_OperationGetAttrShapeList(notes, "_shapes", shapes, ranks, 2, ints, 3, status);
  for (int i = 0; i < 2; ++i) PrintDims(shapes[i], ranks[i]);
  char text[8] = "";
  void* texts[3];
  size_t lengths[3];
  TF_OperationGetAttrString(At(graph, "twice", 0).oper, "separator", text, 1, status);
  TF_OperationGetAttrStringList(notes, "_strings", texts, lengths, 3, text + 1, 5, status);
  printf(" '%s', the last '%.*s'\n", text, (int)lengths[2], (char*)texts[2]);
  TF_OperationGetAttrStringList(notes, "_strings", texts, lengths, 3, text, 4, status);
  PrintCode("too little storage");

  TF_Tensor* tensor;
  TF_OperationGetAttrTensor(At(graph, "w", 0).oper, "value", &tensor, status);
  PrintAndDelete(tensor);
  TF_OperationGetAttrTensorList(notes, "_tensors", &tensor, 1, status);
  PrintAndDelete(tensor);
  TF_Buffer* buffer = TF_NewBuffer();
  TF_OperationGetAttrValueProto(x, "shape", buffer, status);
  printf("%d attributes; the shape's message has %d bytes\n", TF_OperationGetNumAttrs(x),
         (int)buffer->length);
  TF_OperationGetAttrTensorShapeProto(x, "shape", buffer, status);
  PrintCode("full buffer");
  TF_DeleteBuffer(buffer);

  for (int absent = 0; absent < 2; ++absent) {
    const char* name = absent ? "nothing" : "dtype";
    TF_SetStatus(status, TF_OK, "");  // libtensorflow leaves an old error in place
    TF_OperationGetAttrMetadata(x, name, status);
    PrintCode("metadata");
    TF_OperationGetAttrInt(x, name, ints, status);
    PrintCode("  as an int");
    TF_OperationGetAttrString(x, name, text, 1, status);
    PrintCode("  as a string");
    TF_OperationGetAttrShape(x, name, ints, 1, status);
    PrintCode("  as a shape");
    TF_OperationGetAttrTensor(x, name, &tensor, status);
    PrintCode("  as a tensor");
    TF_OperationGetAttrIntList(x, name, ints, 1, status);
    PrintCode("  as ints");
  }
}

// A NoOp with a name of one letter, and one with an input of two letters.
#define NODE(name) "\x0a\x09\x0a\x01" name "\x12\x04NoOp"
#define READER(name, input) "\x0a\x0d\x0a\x01" name "\x12\x04NoOp\x1a\x02" input

static void Imports(void) {
  const char* faults[][2] = {
      {"junk", "\xff\xff\xff"},
      {"nothing", ""},
      {"a name twice", NODE("p") NODE("p")},
      {"a bad name", NODE("!")},
      {"a name of the graph", NODE("p") NODE("x")},
      {"an unknown input", READER("p", "^q")},
      {"a cycle", READER("p", "^q") READER("q", "^p")},
      {"an absent output", NODE("q") "\x0a\x10\x0a\x01p\x12\x08Identity\x1a\x01q"}};
  TF_Graph* graph = NewGraph();
  for (size_t i = 0; i < sizeof(faults) / sizeof(*faults); ++i) {
    TF_Buffer* buffer = TF_NewBufferFromString(faults[i][1], strlen(faults[i][1]));
    Import(graph, buffer, "");
    PrintCode(faults[i][0]);
    TF_DeleteBuffer(buffer);
  }
  printf("left behind: %d\n", At(graph, "p", 0).oper != NULL);

  // The session sees what is imported later: a second copy, which reads the result of the first.
  TF_Session* session = NewSession(graph);
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, "y");
  TF_ImportGraphDefOptionsSetUniquifyPrefix(options, 1);
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, At(graph, "y", 0));
  TF_ImportGraphDefOptionsAddInputMapping(options, "nothing", 2, At(graph, "y", 0));
  TF_ImportGraphDefOptionsAddControlDependency(options, At(graph, "notes", 0).oper);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 0);
  TF_ImportGraphDefResults* results =
      TF_GraphImportGraphDefWithResults(graph, graph_def, options, status);
  TF_DeleteImportGraphDefOptions(options);
  int count, *indices;
  TF_Output* outputs;
  const char** names;
  TF_ImportGraphDefResultsReturnOutputs(results, &count, &outputs);
  printf("%d returned: %s, with %d control inputs; its weights have %d\n", count,
         TF_OperationName(outputs->oper), TF_OperationNumControlInputs(outputs->oper),
         TF_OperationNumControlInputs(At(graph, "y_1/w", 0).oper));
  TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indices);
  printf("%d unused: %s:%d\n", count, names[0], indices[0]);
  const float ones[] = {1, 1};
  Run("chained", session, At(graph, "x", 0), Make(TF_FLOAT, 1, 2, ones), *outputs, NULL);
  TF_DeleteImportGraphDefResults(results);
  TF_DeleteSession(session, status);

  options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetUniquifyNames(options, 1);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 0);
  TF_Output renamed;
  TF_GraphImportGraphDefWithReturnOutputs(graph, graph_def, options, &renamed, 1, status);
  printf("renamed: %s\n", TF_OperationName(renamed.oper));
  TF_ImportGraphDefOptionsAddReturnOperation(options, "nothing");
  TF_GraphImportGraphDef(graph, graph_def, options, status);
  PrintCode("an unknown return");
  TF_DeleteImportGraphDefOptions(options);

  TF_Buffer* exported = TF_NewBuffer();
  TF_GraphToGraphDef(graph, exported, status);
  TF_DeleteGraph(graph);
  graph = TF_NewGraph();
  Import(graph, exported, "copy/");
  TF_DeleteBuffer(exported);
  session = NewSession(graph);
  Run("exported", session, At(graph, "copy/x", 0), Make(TF_FLOAT, 1, 2, ones),
      At(graph, "copy/y_1/sum", 0), NULL);
  TF_DeleteSession(session, status);
  TF_DeleteGraph(graph);
}

static void Runs(TF_Graph* graph) {
  const float floats[] = {1, 2, 3, 4, 5, 6};
  const int32_t ints[] = {1, 7};
  const TF_Output x = At(graph, "x", 0), y = At(graph, "y", 0), ids = At(graph, "ids", 0);
  TF_Session* session = NewSession(graph);
  Run("product", session, x, Make(TF_FLOAT, 1, 2, floats), y, NULL);
  Run("past the placeholder's shape", session, x, Make(TF_FLOAT, 3, 2, floats), y, NULL);
  Run("no rows", session, x, Make(TF_FLOAT, 0, 2, floats), y, NULL);
  Run("wrong columns", session, x, Make(TF_FLOAT, 2, 3, floats), y, NULL);
  Run("wrong type", session, x, Make(TF_INT32, 1, 2, ints), y, NULL);
  Run("fed and fetched", session, x, Make(TF_FLOAT, 1, 2, floats), x, NULL);
  Run("fed in the middle", session, y, Make(TF_FLOAT, 2, 2, floats), At(graph, "columns", 1), NULL);
  Run("an idle feed", session, ids, Make(TF_INT32, 1, 0, ints), At(graph, "w", 0), NULL);
  Run("a missing feed", session, kNone, NULL, y, NULL);
  Run("nothing wanted", session, kNone, NULL, kNone, NULL);
  Run("an absent output", session, kNone, NULL, At(graph, "w", 1), NULL);
  Run("gather", session, ids, Make(TF_INT32, 1, 0, ints), At(graph, "rows", 0), NULL);
  Run("past the end", session, ids, Make(TF_INT32, 2, 0, ints), At(graph, "rows", 0), NULL);
  Run("strings", session, At(graph, "words", 0), MakeViews("hi", LONG_TEXT), At(graph, "twice", 0),
      NULL);
  for (char flag = 0; flag < 2; ++flag) {
    Run("branch", session, At(graph, "flag", 0), Make(TF_BOOL, -1, 0, &flag), At(graph, "join", 0),
        NULL);
  }

  TF_Tensor* value = Make(TF_FLOAT, 1, 2, floats);
  const TF_Output feeds[] = {x, x}, fetches[] = {y, At(graph, "sum", 0), y};
  TF_Tensor *values[] = {value, value}, *results[3];
  TF_Buffer* junk = TF_NewBufferFromString("\xff", 1);
  const char* cases[] = {"three fetches", "fed twice", "bad run options", "full run metadata"};
  for (int i = 0; i < 4; ++i) {
    TF_SessionRun(session, i == 2 ? junk : NULL, feeds, values, i == 1 ? 2 : 1, fetches, results, 3,
                  NULL, 0, i == 3 ? junk : NULL, status);
    PrintCode(cases[i]);
    for (int j = 0; j < 3; ++j) PrintAndDelete(results[j]);
  }
  TF_DeleteBuffer(junk);
  TF_DeleteTensor(value);

  // Two sessions have a counter each, and outlive their graph.
  TF_Session* other = NewSession(graph);
  const TF_Output count = At(graph, "count", 0), peek = At(graph, "peek", 0);
  const TF_Operation *init = At(graph, "init", 0).oper, *step = At(graph, "step", 0).oper;
  TF_DeleteGraph(graph);
  Run("init", session, kNone, NULL, kNone, init);
  Run("step", session, kNone, NULL, kNone, step);
  Run("count", session, kNone, NULL, count, NULL);
  Run("the other, uninitialized", other, kNone, NULL, peek, NULL);
  Run("the other's init", other, kNone, NULL, kNone, init);
  Run("the other's count", other, kNone, NULL, count, NULL);
  TF_DeleteSession(other, status);
  Run("count", session, kNone, NULL, count, step);
  TF_CloseSession(session, status);
  TF_CloseSession(session, status);
  PrintCode("closed twice");
  Run("after closing", session, kNone, NULL, count, NULL);
  TF_DeleteSession(session, status);
}

static TF_Session* Load(const char* folder, const char* name, const char* tag, TF_Graph* graph,
                        TF_Buffer* meta_graph_def) {
  char path[4096];
  snprintf(path, sizeof(path), "%s/%s", folder, name);
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_SetConfig(options, "\n\7\n\3CPU\x10\2", 9, status);  // a model names a second CPU device
  TF_Session* session = TF_LoadSessionFromSavedModel(options, NULL, path, &tag, tag != NULL, graph,
                                                     meta_graph_def, status);
  TF_DeleteSessionOptions(options);
  printf("%s for %s, session %d", name, tag != NULL ? tag : "no tag", session != NULL);
  PrintCode("");
  return session;
}

static int Holds(const TF_Buffer* buffer, const char* text) {
  for (size_t i = 0; i + strlen(text) <= buffer->length; ++i) {
    if (memcmp((const char*)buffer->data + i, text, strlen(text)) == 0) return 1;
  }
  return 0;
}

static void SavedModels(const char* folder) {
  TF_Graph* graph = TF_NewGraph();
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_SetConfig(options, "\xff", 1, status);
  PrintCode("bad config");
  TF_SetTarget(options, "nowhere");
  printf("session %d for ", TF_NewSession(graph, options, status) != NULL);
  PrintCode("an unknown target");
  TF_DeleteSessionOptions(options);

  Load(folder, "absent", "serve", graph, NULL);
  Load(folder, "module", "train", graph, NULL);
  Load(folder, "module", NULL, graph, NULL);
  TF_Buffer* meta_graph_def = TF_NewBuffer();
  TF_Session* session = Load(folder, "module", "serve", graph, meta_graph_def);
  printf("MetaGraphDef: %d %d\n", Holds(meta_graph_def, "serving_default_x:0"),
         Holds(meta_graph_def, "tensorflow/serving/predict"));
  TF_DeleteBuffer(meta_graph_def);
  Load(folder, "module", "serve", graph, NULL);
  const float floats[] = {1, 2};
  const int32_t five = 5;
  const TF_Output x = At(graph, "serving_default_x", 0),
                  y = At(graph, "StatefulPartitionedCall_1", 1);
  int64_t dims[2];
  TF_GraphGetTensorShape(graph, y, dims, 2, status);
  PrintDims(dims, 2);
  Run(" serve", session, x, Make(TF_FLOAT, 1, 2, floats), y, NULL);
  Run("count", session, At(graph, "count_step", 0), Make(TF_INT32, -1, 0, &five),
      At(graph, "StatefulPartitionedCall", 0), NULL);
  Run("calls", session, x, Make(TF_FLOAT, 1, 2, floats), At(graph, "StatefulPartitionedCall_1", 0),
      NULL);
  TF_DeleteSession(session, status);
  session = NewSession(graph);
  Run("in a new session", session, x, Make(TF_FLOAT, 1, 2, floats), y, NULL);
  TF_DeleteSession(session, status);
  TF_DeleteGraph(graph);

  graph = TF_NewGraph();
  session = Load(folder, "vocabulary", "serve", graph, NULL);
  Run("look up", session, At(graph, "serving_default_words", 0), MakeViews("two", "many"),
      At(graph, "StatefulPartitionedCall", 0), NULL);
  TF_DeleteSession(session, status);
  TF_DeleteGraph(graph);

  graph = TF_NewGraph();
  session = Load(folder, "session", "train", graph, NULL);
  Run("a reference variable", session, kNone, NULL, At(graph, "bias", 0), NULL);
  TF_DeleteSession(session, status);
  TF_DeleteGraph(graph);
}

int main(int argc, char** argv) {
  static char bytes[1 << 14];
  FILE* file = argc == 3 ? fopen(argv[1], "rb") : NULL;
  if (file == NULL) return 2;
  setvbuf(stdout, NULL, _IOLBF, 0);
  graph_def = TF_NewBufferFromString(bytes, fread(bytes, 1, sizeof(bytes), file));
  fclose(file);
  status = TF_NewStatus();

  Statuses();
  Tensors();
  TF_Graph* graph = NewGraph();
  PrintCode("import");
  Operations(graph);
  Attributes(graph);
  TF_DeleteGraph(graph);
  Imports();
  Runs(NewGraph());
  SavedModels(argv[2]);

  TF_DeleteBuffer(graph_def);
  TF_DeleteStatus(status);
  return 0;
}
