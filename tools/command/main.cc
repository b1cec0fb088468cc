// Reads the command line, and turns an error into a message and an exit status.
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <new>
#include <set>

#include "tracefn/runtime/core/limits.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/tools/command/commands.h"
#include "tracefn/tools/command/progress.h"
#include "tracefn/tracer/errors.h"
#include "tracefn/tracer/inspect/render.h"
#include "tracefn/tracer/inspect/text.h"
#include "tracefn/tracer/internal/error_status.h"

namespace tracefn::internal {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;
constexpr int kDiffers = 3;

using Words = std::vector<std::string>;

void ReadInputs(const Words& words, Options& options) {
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw CLI::ValidationError("--input", "expected NAME=VALUE, got '" + word + "'");
    }
    options.inputs.push_back({word.substr(0, equals), word.substr(equals + 1)});
  }
}

void ReadOutputs(const Words& words, Options& options) {
  std::set<std::filesystem::path> files;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (word.empty() || equals == 0 || equals == word.size() - 1) {
      throw CLI::ValidationError("--output", "expected NAME or NAME=FILE, got '" + word + "'");
    }
    const std::string file = equals == std::string::npos ? "" : word.substr(equals + 1);
    const bool is_new = files.insert(std::filesystem::path(file).lexically_normal()).second;
    if (!is_new && !file.empty() && file != "/dev/null") {
      throw CLI::ValidationError("--output", "two outputs would be written to " + file);
    }
    options.outputs.push_back({word.substr(0, equals), file});
  }
}

void ReadShapes(const Words& words, Options& options) {
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    Options::InputShape& shape = options.shapes.emplace_back();
    shape.name = word.substr(0, equals);
    bool is_valid = equals != 0 && equals != std::string::npos;
    const std::string dims = word.substr(equals + 1);
    for (const auto dim : absl::StrSplit(dims, absl::ByAnyChar("[], "), absl::SkipEmpty())) {
      int64_t& size = shape.dims.emplace_back();
      is_valid = is_valid && absl::SimpleAtoi(dim, &size) && size >= 0;
    }
    if (!is_valid)
      throw CLI::ValidationError("--shape", "expected NAME=8,224,3, got '" + word + "'");
  }
}

absl::Status ApplyLimit(const std::string& word) {
  const size_t equals = word.find('=');
  int64_t value = 0;
  if (equals == std::string::npos || !absl::SimpleAtoi(word.substr(equals + 1), &value)) {
    return InvalidArgument("expected NAME=NUMBER, got '{}'", word);
  }
  ASSIGN_OR_RETURN(const Limit limit, LimitNamed(word.substr(0, equals)));
  return SetLimit(limit, value);
}

void ApplyLimits(const Words& words) {
  for (const std::string& word : words) {
    const absl::Status status = ApplyLimit(word);
    if (!status.ok()) throw CLI::ValidationError("--limit", std::string(MessageOf(status)));
  }
}

// Keeps the help within a terminal's width.
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_option(const CLI::Option* option, bool is_positional) const override {
    constexpr size_t kIndent = 28;
    const std::string usage =
        make_option_name(option, is_positional) + ' ' + option->get_type_name();
    return Wrapped(fmt::format("  {:{}} {}", usage, kIndent - 3, option->get_description()),
                   kIndent) +
           '\n';
  }
};

// A script gets one line, and a person one that is broken between words.
std::string ErrorText(const std::string& line) {
  const std::string legible = Legible(line);  // it may quote a model's names
  return (ErrorsGoToTerminal() ? Wrapped(legible, 2) : legible) + '\n';
}

// An option that takes one word each time it is given, and leaves brackets and commas alone.
void AddRepeated(CLI::App& command, const std::string& names, const std::string& type,
                 const std::string& help, const std::function<void(const Words&)>& read) {
  const auto callback = [read](const Words& words) {
    read(words);
    return true;
  };
  command.add_option(names, CLI::callback_t(callback), help)->type_name(type)->take_all();
}

CLI::Validator Positive(double highest) {
  const auto check = [highest](const std::string& word) {
    char* end = nullptr;
    const double value = std::strtod(word.c_str(), &end);
    if (*end == '\0' && value > 0 && value <= highest) return std::string();
    return fmt::format("expected a number above 0 and at most {}, got '{}'", highest, word);
  };
  return {check, ""};
}

CLI::Validator Tolerance() {
  const auto check = [](const std::string& word) {
    double value = 0;
    return absl::SimpleAtod(word, &value) && value >= 0
               ? std::string()
               : fmt::format("expected a number that is not negative, got '{}'", word);
  };
  return {check, ""};
}

constexpr double kMostSeconds = 1e8;
constexpr double kMostThreads = 4096;

CLI::App& AddModelCommand(CLI::App& app, const char* name, const char* help, Options& options) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("MODEL", options.model, "A SavedModel, a GraphDef or a MetaGraphDef")
      ->required()
      ->type_name("");
  command
      .add_option(
          "--signature", options.signature,
          "Gives names to the inputs and outputs (default: serving_default, or the only one)")
      ->type_name("KEY");
  AddRepeated(command, "--tag", "TAG",
              "Picks one of several MetaGraphs by its tags (default: serve)",
              [&](const Words& words) { options.tags = words; });
  AddRepeated(command, "--limit", "NAME=N",
              "Sets call_memory, rank, nesting, call_depth, nodes, folding_work or file_size",
              ApplyLimits);
  return command;
}

CLI::App& AddCallingCommand(CLI::App& app, const char* name, const char* help, Options& options) {
  CLI::App& command = AddModelCommand(app, name, help, options);
  AddRepeated(command, "-i,--input", "NAME=VALUE",
              "Feeds a tensor from a .npy file, or a literal such as [[1,2]]",
              [&](const Words& words) { ReadInputs(words, options); });
  AddRepeated(command, "-o,--output", "NAME[=FILE]",
              "Fetches a tensor, into a .npy FILE if given (default: all of the model's outputs)",
              [&](const Words& words) { ReadOutputs(words, options); });
  command.add_option("--threads", options.threads, "The most threads to use (default: all cores)")
      ->type_name("N")
      ->check(Positive(kMostThreads));
  command.add_option("--timeout", options.timeout, "Fails if loading and a call take longer")
      ->type_name("SECONDS")
      ->check(Positive(kMostSeconds));
  command.add_flag("--exact", options.exact, "Makes no rewrite that changes a value");
  return command;
}

void AddCommands(CLI::App& app, Options& options) {
  AddCallingCommand(app, "run", "Runs the nodes that the outputs need", options)
      .add_flag("--eager", options.eager, "Runs op by op, with no rewriting");

  CLI::App& compare =
      AddCallingCommand(app, "compare", "Shows where op by op and compiled results part", options);
  compare.get_option("--output")
      ->type_name("NAME")
      ->description("Compares this tensor (default: all of the model's outputs)");
  compare.add_option("--rtol", options.rtol, "The relative error to allow (default: 1e-4)")
      ->type_name("R")
      ->check(Tolerance());
  compare
      .add_option(
          "--atol", options.atol,
          "The absolute error to allow besides (default: 1e-5 of an output's largest value)")
      ->type_name("A")
      ->check(Tolerance());
  compare.callback([&] {
    for (const Options::Output& output : options.outputs) {
      if (!output.file.empty()) throw CLI::ValidationError("--output", "compare writes no file");
    }
  });

  CLI::App& bench = AddCallingCommand(app, "bench", "Times repeated calls", options);
  bench.add_option("--seconds", options.seconds, "How long to keep calling (default: 1)")
      ->type_name("S")
      ->check(Positive(kMostSeconds));
  bench.add_flag("--profile", options.profile, "Also times each step");
  bench.add_option("--trace", options.trace_file, "Profiles, and writes a Chrome trace")
      ->type_name("FILE");
  bench
      .add_option("--html", options.html_file,
                  "Profiles, and writes a page of the graph, coloured by time")
      ->type_name("FILE");
  bench.callback([&] {
    options.profile = options.profile || !options.trace_file.empty() || !options.html_file.empty();
  });
  bench.add_flag("--json", options.json, "Prints one JSON object");

  CLI::App& dump = AddModelCommand(app, "dump", "Shows the graph", options);
  dump.add_option("--format", options.format, "One of the formats below (default: summary)")
      ->type_name("F");
  dump.footer(R"(Formats:
  summary       Inputs, outputs, size and ops, on one screen
  tensors       The name, op, dtype and shape of each tensor
  html          A page to explore in a browser
  dot           For Graphviz
  code          C++ against tracefn's API
  pbtxt, pb     The GraphDef as text, or binary
  json          The GraphDef as JSON; with --optimized, the steps
  tensorboard   An event file, in the folder that --to names)");
  dump.add_flag(
      "--optimized", options.optimized,
      "Shows what will run: the steps, the nodes that each has fused, and the arena's size");
  dump.add_flag("--exact", options.exact,
                "With --optimized, makes no rewrite that changes a value");
  AddRepeated(dump, "--shape", "NAME=DIMS", "Gives an input a shape, such as x=8,224,224,3",
              [&](const Words& words) { ReadShapes(words, options); });
  AddRepeated(dump, "-o,--output", "NAME", "Keeps only what this tensor needs",
              [&](const Words& words) {
                for (const std::string& word : words) options.outputs.push_back({word});
              });
  dump.add_option("--to", options.to, "Writes to a file instead of standard output")
      ->type_name("FILE");
  dump.callback([&] {
    const absl::Status status = CheckFormat(options.format, options.optimized);
    if (!status.ok()) throw CLI::ValidationError("--format", std::string(MessageOf(status)));
  });

  app.add_subcommand("ops", "Lists the supported ops");
}

// False if `compare` has found a difference.
absl::StatusOr<bool> Dispatch(const std::string& command, const Options& options) {
  try {
    if (command == "compare") return CompareCommand(options);
    RETURN_IF_ERROR(command == "run"     ? RunCommand(options)
                    : command == "bench" ? BenchCommand(options)
                    : command == "dump"  ? DumpCommand(options)
                                         : OpsCommand());
    return true;
  } catch (const Error& error) {
    return StatusOf(error);
  } catch (const std::bad_alloc& error) {
    return OutOfMemory(error);
  } catch (const std::exception& error) {
    return Internal("{}", error.what());
  }
}

int Main(int argc, char** argv) {
  Options options;
  CLI::App app("Runs, times, compares and shows TensorFlow graphs.", "tracefn");
  app.set_version_flag("--version", "tracefn " TRACEFN_VERSION);
  app.formatter(std::make_shared<HelpFormatter>());
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return ErrorText(error.what()) + "Run with --help for more information.\n";
  });
  app.require_subcommand(0, 1);
  AddCommands(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kWrongUsage;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kWrongUsage;
  }
  const absl::StatusOr<bool> agrees = Dispatch(app.get_subcommands().front()->get_name(), options);
  if (agrees.ok()) return *agrees ? EXIT_SUCCESS : kDiffers;
  const absl::Status& status = agrees.status();
  const std::string line =
      ErrorText(fmt::format("{}: {}", ErrorClassName(status.code()), MessageOf(status)));
  std::fwrite(line.data(), 1, line.size(), stderr);
  return kFailed;
}

}  // namespace
}  // namespace tracefn::internal

int main(int argc, char** argv) { return tracefn::internal::Main(argc, argv); }
