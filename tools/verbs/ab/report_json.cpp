#include <nlohmann/json.hpp>

#include "launcher/statistics.hpp"
#include "report.hpp"
#include "rows.hpp"

namespace hipshot::tools::ab {
namespace {

using Json = nlohmann::ordered_json;

Json toJson(const Row& row) {
  Json json{{"name", row.name}};
  const std::string unit = row.isTime() ? "_s" : "";
  for (size_t side = 0; side < kRuntimes.size(); ++side) {
    const auto& [values, counts] = row.sides[side];
    Json& entry = json[nameOf(kRuntimes[side])];
    if (values.empty()) continue;
    entry["median" + unit] = median(values);
    entry["min" + unit] = std::ranges::min(values);
    entry["max" + unit] = std::ranges::max(values);
    entry["runs" + unit] = values;
    if (!counts.empty()) entry[row.isTime() ? "calls" : "matches"] = std::llround(median(counts));
  }
  const std::optional<double> speedup = row.speedup();
  json["speedup"] = speedup ? Json(*speedup) : Json();
  json["within_noise"] = speedup ? Json(row.isWithinNoise()) : Json();
  return json;
}

// `parts` is the key for those of each row.
Json toJson(const std::vector<Row>& rows, const char* parts) {
  Json list = Json::array();
  for (const Row& row : rows) {
    Json json = toJson(row);
    for (const Row& part : row.parts) json[parts].push_back(toJson(part));
    list.push_back(std::move(json));
  }
  return list;
}

}  // namespace

std::string formatJson(const Settings& settings, const Comparison& comparison) {
  Json json{{"program", settings.program},
            {"emulator", settings.emulation ? Json(*settings.emulation) : Json()},
            {"runs", settings.runs},
            {"output_compared", settings.comparesOutput},
            {"ok", comparison.verdict == Verdict::Agree},
            {"finding", comparison.finding},
            {"failures_of_stock", comparison.failuresOfStock}};
  if (comparison.hasResults()) {
    const Rows rows(settings, comparison);
    json["figures"] = toJson(rows.figures, "percentiles");
    json["wall"] = toJson(rows.wall);
    json["in_hip"] = toJson(rows.inHip);
    json["per_call"] = toJson(rows.functions, "percentiles");
    json["per_rank"] = toJson(rows.ranks, "per_call");
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace hipshot::tools::ab
