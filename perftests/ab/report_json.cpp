#include <nlohmann/json.hpp>

#include "report.hpp"

namespace hipshot::perf {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json orNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json toJson(const Series& series) {
  const std::optional<Reading> lowest = series.lowest();
  if (!lowest) return series.failure.empty() ? Json() : Json{{"failure", series.failure}};
  Json json{{"lowest", lowest->value}};
  for (const Reading& reading : series.rounds) json["rounds"].push_back(reading.value);
  if (lowest->packets > 0) {
    json["packets"] = lowest->packets;
    json["barriers"] = lowest->barriers;
    json["queues"] = lowest->queues;
  }
  return json;
}

}  // namespace

std::string formatJson(const Method& method, std::span<const Comparison> comparisons) {
  Json json{{"stock_version", method.stockVersion},
            {"emulated", method.emulated},
            {"pm4", method.pm4},
            {"rounds", method.rounds},
            {"budget_ms", method.budgetMilliseconds},
            {"limit_s", method.limitSeconds}};
  for (const Comparison& comparison : comparisons) {
    json["results"].push_back({
        {"row", comparison.row->name},
        {"shape", comparison.shape},
        {"nodes", comparison.nodes},
        {"unit", comparison.row->row == Row::Memory ? "bytes per node" : "host microseconds"},
        {"includes_wait", comparison.includesWait},
        {"stock", toJson(comparison.stock)},
        {"hipshot", toJson(comparison.hipshot)},
        {"floor", toJson(comparison.floor)},
        {"ratio", orNull(comparison.ratio())},
        {"spread", orNull(comparison.spread())},
    });
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace hipshot::perf
