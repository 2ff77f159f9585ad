#pragma once

#include <leafscore.h>
#include <zeek/analyzer/protocol/tcp/TCP.h>

namespace zeek::plugin::Leafscore_Engine {

// Hands a connection's bytes to the handshake reader, and detaches when that is done.
//
// Zeek casts every child of a TCP session to this base class without checking. On UDP it is inert.
class Reader final : public analyzer::tcp::TCP_ApplicationAnalyzer {
public:
    static constexpr const char* NAME = "LEAFSCORE";

    explicit Reader(Connection* connection);
    ~Reader() override;

    static analyzer::Analyzer* Instantiate(Connection* connection) { return new Reader(connection); }
    // Null once the reader has detached.
    static Reader* Of(Connection* connection);

    void Finish();
    void Preview();

    void DeliverStream(int length, const u_char* data, bool from_originator) override;
    void DeliverPacket(int length, const u_char* data, bool from_originator, uint64_t sequence, const IP_Hdr* ip,
                       int captured) override;
    void Undelivered(uint64_t sequence, int length, bool from_originator) override;
    void Done() override;

private:
    void Continue(leafscore_result result);
    // Sets c$leafscore. Null if there was no handshake.
    template<typename Judge>
    RecordValPtr Publish(Judge judge);

    bool is_udp;
    leafscore_connection* reading = nullptr;
};

} // namespace zeek::plugin::Leafscore_Engine
