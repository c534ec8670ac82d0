// tiny-llama: writes a Llama model of seeded random weights. It talks nonsense, but llama.cpp gives
// it the kernels and graphs of a real model with as many layers.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <fstream>
#include <numbers>
#include <random>

#include "gguf.hpp"

namespace hipshot::clients {
namespace {

constexpr uint32_t kHeadWidth = 64;

struct Design {
  uint32_t layers = 2;
  uint32_t heads = 1;
  Precision precision = Precision::F16;
  uint32_t seed = 1;

  uint32_t width() const { return heads * kHeadWidth; }
  uint32_t innerWidth() const { return 2 * width(); }
};

// Returns the number of tokens. Every byte has one, so any text can be a prompt.
uint32_t addVocabulary(GgufFile& file) {
  enum Kind : int32_t { Unknown = 2, Control = 3, Unused = 5, Byte = 6 };
  std::vector<std::string> tokens{"<unk>", "<s>", "</s>"};
  std::vector<int32_t> kinds{Unknown, Control, Control};
  for (int byte = 0; byte < 256; ++byte) tokens.push_back(fmt::format("<0x{:02X}>", byte));
  kinds.resize(tokens.size(), Byte);
  // Real vocabularies are padded too, since the fastest kernels want whole tiles of rows.
  while (tokens.size() % 64 != 0) tokens.push_back(fmt::format("<unused{}>", tokens.size()));
  kinds.resize(tokens.size(), Unused);

  file.set("tokenizer.ggml.model", std::string("llama"));
  file.set("tokenizer.ggml.tokens", tokens);
  file.set("tokenizer.ggml.token_type", kinds);
  file.set("tokenizer.ggml.scores", std::vector<float>(tokens.size()));
  return tokens.size();
}

void addWeights(GgufFile& file, const Design& design, uint32_t tokens) {
  // The standard fixes this engine's output, but not that of its distributions.
  std::mt19937 engine(design.seed);
  const auto draw = [&](size_t count, float middle, float reach) {
    std::vector<float> values(count);
    for (float& value : values) {
      value = middle + reach * (std::ldexp(static_cast<float>(engine()), -31) - 1);
    }
    return values;
  };
  const uint64_t width = design.width();
  const auto addNorm = [&](const std::string& name) {
    file.addTensor(name + "_norm.weight", {width}, Precision::F32, draw(width, 1, 0.125F));
  };
  // A product keeps the variance of its input, so that a wrong layer cannot hide behind the others.
  const auto addMatrix = [&](const std::string& name, uint64_t inputs, uint64_t outputs) {
    file.addTensor(name + ".weight", {inputs, outputs}, design.precision,
                   draw(inputs * outputs, 0, std::sqrt(3 / static_cast<float>(inputs))));
  };

  file.addTensor("token_embd.weight", {width, tokens}, design.precision,
                 draw(width * tokens, 0, std::numbers::sqrt3_v<float>));
  for (uint32_t layer = 0; layer < design.layers; ++layer) {
    const std::string attention = fmt::format("blk.{}.attn", layer);
    addNorm(attention);
    for (const char* part : {"_q", "_k", "_v", "_output"})
      addMatrix(attention + part, width, width);
    const std::string feedForward = fmt::format("blk.{}.ffn", layer);
    addNorm(feedForward);
    for (const char* part : {"_gate", "_up"}) {
      addMatrix(feedForward + part, width, design.innerWidth());
    }
    addMatrix(feedForward + "_down", design.innerWidth(), width);
  }
  addNorm("output");
  addMatrix("output", width, tokens);
}

GgufFile modelOf(const Design& design) {
  GgufFile file;
  file.set("general.architecture", std::string("llama"));
  file.set("llama.context_length", uint32_t{4096});
  file.set("llama.block_count", design.layers);
  file.set("llama.embedding_length", design.width());
  file.set("llama.feed_forward_length", design.innerWidth());
  file.set("llama.attention.head_count", design.heads);
  file.set("llama.attention.layer_norm_rms_epsilon", 1e-5F);
  addWeights(file, design, addVocabulary(file));
  return file;
}

int run(int count, char** arguments) {
  const std::map<std::string, Precision> precisions{
      {"f32", Precision::F32}, {"f16", Precision::F16}, {"q8_0", Precision::Q8}};
  Design design;
  std::string type = "f16";
  std::string path;
  CLI::App app("Writes a Llama model of seeded random weights, in GGUF format.");
  app.option_defaults()->always_capture_default();
  app.add_option("file", path, "Where to write it")->required();
  app.add_option("--layers", design.layers, "Transformer blocks")->check(CLI::Range(1, 128));
  app.add_option("--heads", design.heads, "Attention heads, each 64 wide")->check(CLI::Range(1, 8));
  app.add_option("--type", type, "Of the matrices")->check(CLI::IsMember(precisions));
  app.add_option("--seed", design.seed, "Of the weights");
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  design.precision = precisions.at(type);

  std::ofstream out(path, std::ios::binary);
  modelOf(design).write(out);
  if (!out.flush()) throw std::system_error(errno, std::generic_category(), path);
  return 0;
}

}  // namespace
}  // namespace hipshot::clients

int main(int count, char** arguments) {
  try {
    return hipshot::clients::run(count, arguments);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tiny-llama: %s\n", error.what());
    return 1;
  }
}
