#include "Reader.h"

#include <zeek/Conn.h>
#include <zeek/RunState.h>
#include <zeek/analyzer/Manager.h>

#include <algorithm>

#include "Plugin.h"
#include "Values.h"
#include "leafscore.bif.h"

namespace zeek::plugin::Leafscore_Engine {

static const zeek::Tag& ReaderTag() {
    static const auto tag = analyzer_mgr->GetComponentTag(Reader::NAME);
    return tag;
}

Reader::Reader(Connection* connection)
    : TCP_ApplicationAnalyzer(connection), is_udp(connection->ConnTransport() == TRANSPORT_UDP) {
    SetAnalyzerTag(ReaderTag());
    leafscore_connection_new(is_udp, &reading);
}

Reader::~Reader() { leafscore_connection_free(reading); }

Reader* Reader::Of(Connection* connection) { return static_cast<Reader*>(connection->FindAnalyzer(ReaderTag())); }

void Reader::DeliverStream(int length, const u_char* data, bool from_originator) {
    Continue(leafscore_connection_feed(reading, from_originator, data, std::max(length, 0)));
}

void Reader::DeliverPacket(int length, const u_char* data, bool from_originator, uint64_t, const IP_Hdr*,
                           int captured) {
    if ( is_udp )
        DeliverStream(std::min(length, captured), data, from_originator);
}

void Reader::Undelivered(uint64_t, int, bool from_originator) {
    Continue(leafscore_connection_gap(reading, from_originator));
}

void Reader::Done() {
    Finish();
    TCP_ApplicationAnalyzer::Done();
}

void Reader::Continue(leafscore_result result) {
    if ( result == LEAFSCORE_OK )
        return;
    Finish();
    SetSkip(true);
    Remove();
}

template<typename Judge>
RecordValPtr Reader::Publish(Judge judge) {
    auto originator = Endpoint(Conn()->OrigAddr(), ntohs(Conn()->OrigPort()));
    auto responder = Endpoint(Conn()->RespAddr(), ntohs(Conn()->RespPort()));
    leafscore_verdict* verdict = nullptr;
    auto now = static_cast<int64_t>(run_state::network_time);
    if ( judge(reading, plugin.Engine(), originator, responder, now, &verdict) != LEAFSCORE_OK )
        return nullptr;

    static const int field = id::connection->FieldOffset("leafscore");
    auto record = TakeVerdict(verdict);
    ConnVal()->Assign(field, record);
    return record;
}

void Reader::Finish() {
    if ( ! reading )
        return;
    if ( auto verdict = Publish(leafscore_connection_judge) )
        EnqueueConnEvent(Leafscore::judged, ConnVal(), std::move(verdict));
    leafscore_connection_free(reading);
    reading = nullptr;
}

void Reader::Preview() { Publish(leafscore_connection_preview); }

} // namespace zeek::plugin::Leafscore_Engine
