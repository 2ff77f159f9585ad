##! Stops Zeek when the scripts are loaded without the plugin, which would else fail obscurely.

@load base/frameworks/reporter

event zeek_init() &priority=1000
	{
	Reporter::fatal("leafscore's scripts need its plugin, Leafscore::Engine. Install both with `zkg install`, or run plugin/zeek/build and set ZEEK_PLUGIN_PATH to the build/zeek folder.");
	}
