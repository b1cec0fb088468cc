// Reads the command line, and turns an error into a message and an exit status.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <new>
#include <set>

#include "tracefn/tools/command/commands.h"
#include "tracefn/tracer/errors.h"

namespace tracefn::internal {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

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

  CLI::App& bench = AddCallingCommand(app, "bench", "Times repeated calls", options);
  bench.add_option("--seconds", options.seconds, "How long to keep calling (default: 1)")
      ->type_name("S")
      ->check(Positive(kMostSeconds));
  bench.add_flag("--profile", options.profile, "Also times each step");
  bench.add_flag("--json", options.json, "Prints one JSON object");

  CLI::App& dump = AddModelCommand(app, "dump", "Shows the graph", options);
  dump.add_option("--format", options.format, "summary (default), tensors, pbtxt or pb")
      ->type_name("F")
      ->check(CLI::IsMember({"summary", "tensors", "pbtxt", "pb"}).description(""));
  dump.add_flag("--optimized", options.optimized, "Summarizes the graph after its rewrites");
  AddRepeated(dump, "-o,--output", "NAME", "Keeps only what this tensor needs",
              [&](const Words& words) {
                for (const std::string& word : words) options.outputs.push_back({word});
              });
  dump.add_option("--to", options.to, "Writes to a file instead of standard output")
      ->type_name("FILE");
  dump.callback([&] {
    if (options.optimized && options.format != "summary") {
      throw CLI::ValidationError("--optimized", "only the format `summary` has an optimized form");
    }
  });

  app.add_subcommand("ops", "Lists the supported ops");
}

absl::Status Dispatch(const std::string& command, const Options& options) {
  try {
    if (command == "run") return RunCommand(options);
    if (command == "bench") return BenchCommand(options);
    if (command == "dump") return DumpCommand(options);
    return OpsCommand();
  } catch (const Error& error) {
    return {static_cast<absl::StatusCode>(error.code()), error.what()};
  } catch (const std::bad_alloc&) {
    return ResourceExhausted("out of memory");
  } catch (const std::exception& error) {
    return Internal("{}", error.what());
  }
}

int Main(int argc, char** argv) {
  Options options;
  CLI::App app("Runs, times and shows TensorFlow graphs.", "tracefn");
  app.set_version_flag("--version", "tracefn " TRACEFN_VERSION);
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
  const absl::Status status = Dispatch(app.get_subcommands().front()->get_name(), options);
  if (status.ok()) return EXIT_SUCCESS;
  const std::string line =
      fmt::format("{}: {}\n", ErrorClassName(status.code()), MessageOf(status));
  std::fwrite(line.data(), 1, line.size(), stderr);
  return kFailed;
}

}  // namespace
}  // namespace tracefn::internal

int main(int argc, char** argv) { return tracefn::internal::Main(argc, argv); }
