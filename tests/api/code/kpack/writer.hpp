// Writes kpack archives, and the reference that a binary holds in place of its device code.

#pragma once

#include <zstd.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#define MSGPACK_NO_BOOST
#include <msgpack/pack.hpp>

namespace test::kpack {

// Code objects by translation unit, such as "lib/libfoo.so#0", and then by target.
using Contents = std::map<std::string, std::map<std::string, std::string>>;

template <class T>
std::string littleEndian(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

struct Encoder {
  Encoder& map(size_t members) { return packer.pack_map(members), *this; }
  Encoder& list(size_t elements) { return packer.pack_array(elements), *this; }
  Encoder& number(uint64_t value) { return packer.pack_uint64(value), *this; }
  Encoder& text(const std::string& value) {
    return packer.pack_str(value.size()).pack_str_body(value.data(), value.size()), *this;
  }
  void write(const char* data, size_t size) { bytes.append(data, size); }

  std::string bytes;
  msgpack::packer<Encoder> packer{*this};
};

inline std::string referenceTo(const std::string& binaryName,
                               const std::vector<std::string>& searchPaths) {
  Encoder out;
  out.map(2).text("kernel_name").text(binaryName);
  out.text("kpack_search_paths").list(searchPaths.size());
  for (const std::string& path : searchPaths) out.text(path);
  return out.bytes;
}

inline std::string archiveOf(const Contents& contents, bool compresses = true) {
  constexpr size_t kHeaderBytes = 64;
  std::vector<std::string> objects;
  std::map<std::string, int> targets;
  Encoder table;
  table.map(compresses ? 6 : 5).text("format_version").number(1).text("toc").map(contents.size());
  for (const auto& [unit, byTarget] : contents) {
    table.text(unit).map(byTarget.size());
    for (const auto& [target, object] : byTarget) {
      table.text(target).map(3).text("type").text("hsaco");
      table.text("ordinal").number(objects.size()).text("original_size").number(object.size());
      objects.push_back(object);
      ++targets[target];
    }
  }
  table.text("gfx_arches").list(targets.size());
  for (const auto& [target, count] : targets) table.text(target);
  table.text("compression_scheme").text(compresses ? "zstd-per-kernel" : "none");

  std::string payload;
  if (compresses) {
    payload = littleEndian<uint32_t>(objects.size());
    for (const std::string& object : objects) {
      std::string frame(ZSTD_compressBound(object.size()), '\0');
      frame.resize(ZSTD_compress(frame.data(), frame.size(), object.data(), object.size(), 3));
      payload += littleEndian<uint32_t>(frame.size()) + frame;
    }
    table.text("zstd_offset").number(kHeaderBytes).text("zstd_size").number(payload.size());
  } else {
    table.text("blobs").list(objects.size());
    for (const std::string& object : objects) {
      table.map(2).text("offset").number(kHeaderBytes + payload.size());
      table.text("size").number(object.size());
      payload += object;
    }
  }
  std::string header =
      "KPAK" + littleEndian<uint32_t>(1) + littleEndian<uint64_t>(kHeaderBytes + payload.size());
  header.resize(kHeaderBytes);
  return header + payload + table.bytes;
}

}  // namespace test::kpack
