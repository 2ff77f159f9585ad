// Conversions between Zeek's values and the C ABI's.
#pragma once

#include <leafscore.h>
#include <zeek/IPAddr.h>
#include <zeek/Val.h>

#include <vector>

namespace zeek::plugin::Leafscore_Engine {

// What these give is valid as long as their argument is.
leafscore_bytes Borrow(const StringVal* text);
std::vector<leafscore_bytes> BorrowAll(Val* vector_of_string);
leafscore_endpoint Endpoint(const IPAddr& address, uint32_t port);

// Makes a Leafscore::Verdict, and frees its argument.
RecordValPtr TakeVerdict(leafscore_verdict* verdict);
VectorValPtr Counts(const leafscore_engine* engine);

} // namespace zeek::plugin::Leafscore_Engine
