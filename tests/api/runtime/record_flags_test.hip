#include <catch2/generators/catch_generators.hpp>

#include "support.hpp"

TEST_CASE("outside a capture, a record with either flag is a plain record") {
  const test::Stream stream = test::makeStream();
  const test::Event event = test::makeEvent();
  const unsigned flags = GENERATE(as<unsigned>{}, hipEventRecordDefault, hipEventRecordExternal);
  test::Gate gate(stream);
  CHECK(hipEventRecordWithFlags(event, stream, 2) == hipErrorInvalidValue);
  CHECK(hipEventQuery(event) == hipSuccess);
  REQUIRE_OK(hipEventRecordWithFlags(event, stream, flags));
  CHECK(hipEventQuery(event) == hipErrorNotReady);
  gate.open();
  REQUIRE_OK(hipEventSynchronize(event));
}
