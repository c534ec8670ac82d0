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

TEST_CASE_METHOD(Scratch, "a copy that cannot be set aside gets a message") {
  const Completion completion = hipshot({"run", program("loader_by_path"), "hipInit"});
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

TEST_CASE_METHOD(Scratch,
                 "a program's own copy of ROCr is set aside, and other libraries are not") {
  const fs::path rocr = runtimeLibrary(Runtime::Stock).replace_filename("libhsa-runtime64.so.1");
  fs::copy(rocr, folder / "libhsa-runtime64.so");
  CHECK_THAT(
      hipshot({"run", program("loader_fixture"), "hsa_init", "./libhsa-runtime64.so"}).output,
      StartsWith(servedBy(rocr)));

  const std::string other = kWheel + "/libthread_locals.so";
  CHECK_THAT(
      hipshot({"run", program("loader_fixture"), "hipInit", "./libamdhip64.so", other}).output,
      StartsWith("not opened\n" + servedBy(other)));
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
  requireExit(hipshot({"run", "true"}, {{"LD_PRELOAD", kWheel + "/libthread_locals.so"}}), 0);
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
