#include "Plugin.h"

#include <zeek/Conn.h>
#include <zeek/Reporter.h>
#include <zeek/analyzer/Component.h>
#include <zeek/packet_analysis/protocol/ip/SessionAdapter.h>

#include <cstdio>

#include "Reader.h"
#include "leafscore.bif.h"

namespace zeek::plugin::Leafscore_Engine {

Plugin plugin;

Configuration Plugin::Configure() {
    AddComponent(new analyzer::Component(Reader::NAME, Reader::Instantiate));
    EnableHook(HOOK_SETUP_ANALYZER_TREE);

    Configuration configuration;
    configuration.name = "Leafscore::Engine";
    configuration.description = "Judges TLS servers by their certificates";
    auto& version = configuration.version;
    std::sscanf(leafscore_version(), "%d.%d.%d", &version.major, &version.minor, &version.patch);
    return configuration;
}

void Plugin::Start(const std::vector<leafscore_bytes>& settings) {
    std::vector<leafscore_setting> pairs;
    for ( size_t at = 0; at + 1 < settings.size(); at += 2 )
        pairs.push_back({settings[at], settings[at + 1]});

    leafscore_engine_free(engine);
    leafscore_engine_new(pairs.data(), pairs.size(), &engine);
    Report();
}

const leafscore_engine* Plugin::Engine() {
    if ( ! engine )
        Start({});
    return engine;
}

void Plugin::Report() {
    // Zeek exits on an error during start-up, which a bad download must never cause.
    for ( leafscore_message message; leafscore_engine_take_message(engine, &message) == LEAFSCORE_OK; )
        message.is_error ? reporter->Warning("leafscore: error: %s", message.text) :
                           reporter->Info("leafscore: %s", message.text);
}

void Plugin::HookSetupAnalyzerTree(Connection* connection) {
    auto transport = connection->ConnTransport();
    if ( Leafscore::judged && (transport == TRANSPORT_TCP || transport == TRANSPORT_UDP) )
        connection->GetSessionAdapter()->AddChildAnalyzer(new Reader(connection));
}

void Plugin::Done() {
    leafscore_engine_free(engine);
    engine = nullptr;
    zeek::plugin::Plugin::Done();
}

} // namespace zeek::plugin::Leafscore_Engine
