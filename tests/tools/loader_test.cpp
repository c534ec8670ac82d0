// One runtime serves a process, however the program comes by it.

#include <catch2/generators/catch_generators.hpp>

#include "harness.hpp"
#include "launcher/runtime.hpp"

namespace hipshot::tools::test {
namespace {

using Catch::Matchers::StartsWith;

const std::string kWheel = WHEEL_FOLDER;
const std::string kCarriedCopy = kWheel + "/libamdhip64-5eed.so";

std::string servedBy(const fs::path& library) {
  return "served by " + fs::canonical(library).string() + '\n';
}

TEST_CASE_METHOD(Scratch, "a program's own copy of the runtime is set aside") {
  const Runtime runtime = GENERATE(Runtime::Hipshot, Runtime::Stock);
  const Words carrier = {program("loader_carrier"), "hipInit", kCarriedCopy,
                         "$ORIGIN/wheel/libamdhip64-5eed.so", "libamdhip64-5eed.so"};
  std::string served;
  for (int opening = 0; opening < 3; ++opening) served += servedBy(runtimeLibrary(runtime));
  CHECK_THAT(run(carrier).output, StartsWith(servedBy(kCarriedCopy)));

  Words command = runtime == Runtime::Stock ? Words{"run", "--stock"} : Words{"run"};
  command.insert(command.end(), carrier.begin(), carrier.end());
  const Completion completion = hipshot(command);
  requireExit(completion, 0);
  CHECK_THAT(completion.output, StartsWith(served) && !ContainsSubstring("-5eed.so"));
}

TEST_CASE_METHOD(Scratch, "a copy that is linked by its path is set aside, or gets a message") {
  CHECK_THAT(hipshot({"run", program("loader_by_path"), "hipInit"}).output,
             ContainsSubstring(fs::canonical(runtimeLibrary(Runtime::Hipshot))) &&
                 !ContainsSubstring("nameless"));

  // Here a runtime is loaded before it.
  const Completion completion =
      hipshot({"run", "--stock", "sh", "-c", R"(LD_PRELOAD="$LD_PRELOAD $1" exec "$0" hipInit)",
               program("loader_by_path"), runtimeLibrary(Runtime::Stock)});
  requireExit(completion, 0);
  CHECK_THAT(completion.output, ContainsSubstring("libamdhip64-nameless.so by its path"));
}

TEST_CASE_METHOD(Scratch, "dlopen of stock gives hipshot, under any name") {
  const fs::path stock = runtimeLibrary(Runtime::Stock);
  fs::copy(stock, folder / "renamed.so");
  const std::string name =
      GENERATE_COPY(as<std::string>(), stock, "./renamed.so", "libamdhip64.so");
  CHECK_THAT(hipshot({"run", program("loader_fixture"), "hipInit", name}).output,
             StartsWith(servedBy(runtimeLibrary(Runtime::Hipshot))) &&
                 !ContainsSubstring(fs::canonical(stock)) && !ContainsSubstring("renamed"));
}

// A folder with a ROCm of its own, as a Python wheel has.
class OwnRocm : public Scratch {
 public:
  OwnRocm() {
    fs::create_directory(own);
    for (const fs::path& file : fs::directory_iterator(buildsRocr.parent_path())) {
      for (const char* neededByRocr : {"libdrm", "libnuma", "libelf"}) {
        if (!file.filename().native().starts_with(neededByRocr)) continue;
        fs::create_symlink(file, own / file.filename());
      }
    }
  }

  // The runtime and the ROCr that serve a program which opens `runtime`, and then `others`.
  std::string servers(const std::string& runtime, const Words& others = {},
                      Environment environment = {}) const {
    Words command = {"run", program("loader_fixture"), "hsa_init", runtime};
    command.insert(command.end(), others.begin(), others.end());
    return hipshot(command, std::move(environment)).output;
  }

  const fs::path own = folder / "own";
  const fs::path stock = runtimeLibrary(Runtime::Stock);
  const fs::path buildsRocr = stock.parent_path() / "libhsa-runtime64.so.1";
};

TEST_CASE_METHOD(OwnRocm, "hipshot runs on the ROCr of the stock that it replaces") {
  const auto [runtime, rocr] = GENERATE_REF(table<std::string, std::string>({
      {"libamdhip64.so", "libhsa-runtime64.so"},
      {stock.filename(), "libhsa-runtime64.so.1"},
  }));
  fs::copy(stock, own / runtime);
  fs::copy(buildsRocr, own / rocr);
  CHECK_THAT(servers(own / runtime, {own / rocr, buildsRocr}),
             StartsWith(servedBy(own / rocr) + servedBy(own / rocr) + servedBy(own / rocr)) &&
                 ContainsSubstring(fs::canonical(runtimeLibrary(Runtime::Hipshot))) &&
                 !ContainsSubstring(own / runtime) &&
                 !ContainsSubstring(fs::canonical(buildsRocr)));
}

TEST_CASE_METHOD(OwnRocm, "LD_LIBRARY_PATH chooses ROCr where it would for stock") {
  fs::copy(buildsRocr, own);
  fs::copy(buildsRocr, folder);
  fs::copy(kCarriedCopy, folder);  // It has no DT_RPATH, which would come first.
  CHECK_THAT(servers("./libamdhip64-5eed.so", {}, {{"LD_LIBRARY_PATH", own}}),
             StartsWith(servedBy(own / buildsRocr.filename())));
}

TEST_CASE_METHOD(OwnRocm, "a failed opening of the runtime can be followed by a good one") {
  fs::copy(stock, own / "libamdhip64.so");
  fs::copy(kWheel + "/libhsa-runtime64.so.1", own);  // It lacks ROCr's functions.
  CHECK_THAT(servers(own / "libamdhip64.so", {stock}),
             StartsWith("not opened\n" + servedBy(buildsRocr)));
}

TEST_CASE_METHOD(Scratch, "other libraries, and missing ones, are left as they are") {
  const std::string other = kWheel + "/libthread_locals.so";
  fs::copy(kCarriedCopy, folder / "cut.so");
  fs::resize_file(folder / "cut.so", 100);
  CHECK_THAT(
      hipshot({"run", program("loader_fixture"), "hipInit", "./libamdhip64.so", "./cut.so", other})
          .output,
      StartsWith("not opened\nnot opened\n" + servedBy(other)));
}

TEST_CASE_METHOD(Scratch, "with both ABIs installed, each process gets the one that it asks for") {
  for (const char* part : {"bin", "lib"}) fs::create_directory(folder / part);
  fs::copy(program("hipshot"), folder / "bin");
  const fs::path ours = runtimeLibrary(Runtime::Hipshot);
  for (const fs::path& file : {ours, installedLibrary("libhipshot-auditor.so")}) {
    fs::create_symlink(file, folder / "lib" / file.filename());
  }
  const std::string theirs = kWheel + "/libamdhip64.so." OTHER_ABI;
  fs::copy(theirs, folder / "lib");
  const fs::path other = folder / "lib/libamdhip64.so." OTHER_ABI;
  const auto output = [&](const std::string& script) {
    return run({folder / "bin/hipshot", "run", "sh", "-c", script, program("loader_fixture"),
                runtimeLibrary(Runtime::Stock), theirs, program("loader_other_abi")})
        .output;
  };
  CHECK_THAT(output(R"("$0" hipInit "$1"; "$0" hipInit "$2")"),
             StartsWith(servedBy(ours)) && ContainsSubstring(servedBy(other)));
  CHECK_THAT(output(R"("$3" hipInit)"), ContainsSubstring(other) && !ContainsSubstring(theirs));
  CHECK_THAT(output(R"("$0" hipInit "$1" "$2")"),
             ContainsSubstring("cannot have both") && ContainsSubstring("not opened"));
  // The fixture's search path has no stock of that version.
  CHECK_THAT(output(R"("$0" hipInit libamdhip64.so.)" OTHER_ABI), StartsWith("not opened"));
}

TEST_CASE_METHOD(Scratch, "a program for the other ABI is refused, and told why") {
  const auto reason = ContainsSubstring("needs libamdhip64.so." OTHER_ABI);
  const Completion linked = hipshot({"run", program("loader_other_abi"), "hipInit"});
  requireExit(linked, 125);
  CHECK_THAT(linked.output, reason && ContainsSubstring("built against ROCm " OTHER_ABI) &&
                                !ContainsSubstring("[stack]"));

  // A wheel's file has no version in its name. One that only asks may go on to ask for another.
  fs::copy(kWheel + "/libamdhip64.so." OTHER_ABI, folder / "libamdhip64-7a.so");
  const std::string name =
      GENERATE("libamdhip64.so." OTHER_ABI, "libamdhip64-7a.so", "./libamdhip64-7a.so");
  const Completion opened =
      hipshot({"run", program("loader_fixture"), "hipInit", name, kCarriedCopy},
              {{"LD_LIBRARY_PATH", folder}});
  requireExit(opened, 0);
  CHECK_THAT(
      opened.output,
      reason && ContainsSubstring("not opened\n" + servedBy(runtimeLibrary(Runtime::Hipshot))));
}

TEST_CASE_METHOD(Scratch, "run leaves room for a library's static thread-local storage") {
  const std::string library =
      kWheel + GENERATE("/libthread_locals.so", "/libmany_thread_locals.so");
  const Completion completion =
      hipshot({"run", "printf", "<%s>", "", "a b"}, {{"LD_PRELOAD", library}});
  requireExit(completion, 0);
  CHECK(completion.output == "<><a b>");
}

// Otherwise each shell of a job would pay for loading it, on stock's side of a comparison alone.
TEST_CASE_METHOD(Scratch, "a process that does not ask for HIP gets no stock") {
  const Completion maps = hipshot({"run", "--stock", "cat", "/proc/self/maps"});
  CHECK_THAT(maps.output, ContainsSubstring("auditor") && !ContainsSubstring("libamdhip64"));
}

TEST_CASE_METHOD(Scratch, "HIPSHOT_STOCK names stock") {
  const Words command = {"run", "--stock", program("loader_fixture"), "hipInit", "libamdhip64.so"};
  CHECK_THAT(hipshot(command, {{"HIPSHOT_STOCK", kCarriedCopy}}).output,
             StartsWith(servedBy(kCarriedCopy)));
  for (const fs::path& wrong : {folder, folder / "missing", runtimeLibrary(Runtime::Hipshot)}) {
    const Completion completion = hipshot(command, {{"HIPSHOT_STOCK", wrong}});
    requireExit(completion, 125);
    CHECK_THAT(completion.output, ContainsSubstring("HIPSHOT_STOCK=" + wrong.string()));
  }
}

}  // namespace
}  // namespace hipshot::tools::test
