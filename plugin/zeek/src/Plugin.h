#pragma once

#include <leafscore.h>
#include <zeek/plugin/Plugin.h>

#include <vector>

namespace zeek::plugin::Leafscore_Engine {

// Owns the engine, and gives each connection a reader.
class Plugin : public zeek::plugin::Plugin {
public:
    // Takes names and values in turn.
    void Start(const std::vector<leafscore_bytes>& settings);
    // Has the default settings unless Start came first.
    const leafscore_engine* Engine();
    void Report();

protected:
    Configuration Configure() override;
    void HookSetupAnalyzerTree(Connection* connection) override;
    void Done() override;

private:
    leafscore_engine* engine = nullptr;
};

extern Plugin plugin;

} // namespace zeek::plugin::Leafscore_Engine
