##! Starts the leafscore engine, and adds its verdict to ssl.log.

@load base/frameworks/cluster
@load base/protocols/ssl

module Leafscore;

export {
	## A model file to use in place of the embedded one.
	const model = "" &redef;

	## abuse.ch's SSL certificate blacklist, as CSV files.
	const sslbl: vector of string &redef;

	## abuse.ch's JA3 fingerprint list, as CSV files.
	const ja3_list: vector of string &redef;

	## Splunk's CA risk scores, as CSV files.
	const ca_scores: vector of string &redef;

	## Files of certificates, keys, servers and CAs that never raise a notice.
	const allow_list: vector of string &redef;

	## A file that keeps what the anomaly models have learned across restarts. In a cluster,
	## each node adds its name to it.
	const state = "" &redef;

	## Whether to compute the anomaly.
	const anomaly = T &redef;

	## How long a bad verdict is remembered for a server. Zero turns it off.
	const remember_hours = 24 &redef;

	## Certificates that are kept parsed.
	const cache_size = 32768 &redef;

	## How often the files are checked for changes. Zero turns it off.
	const reload_seconds = 5.0 &redef;

	## An address and a port.
	type Server: record {
		host: addr;
		p: port;
	};

	## The TLS server of a connection: its responder, unless the roles are reversed.
	global server_of: function(c: connection, verdict: Verdict): Server;
}

redef record SSL::Info += {
	## What leafscore makes of the server.
	leafscore: Verdict &optional &log;
};

function server_of(c: connection, verdict: Verdict): Server
	{
	if ( verdict$server_is_originator )
		return Server($host=c$id$orig_h, $p=c$id$orig_p);

	return Server($host=c$id$resp_h, $p=c$id$resp_p);
	}

event report_messages()
	{
	__report();
	schedule 1sec { report_messages() };
	}

event zeek_init() &priority=100
	{
	local settings = vector(
	    "model", model,
	    "state", state != "" && Cluster::is_enabled() ? cat(state, ".", Cluster::node) : state,
	    "anomaly", cat(anomaly),
	    "remember-hours", cat(remember_hours),
	    "cache-size", cat(cache_size),
	    "reload-seconds", cat(reload_seconds));

	local lists = table(["sslbl"] = sslbl, ["ja3-list"] = ja3_list, ["ca-scores"] = ca_scores,
	    ["allow-list"] = allow_list);
	for ( name, paths in lists )
		for ( _, path in paths )
			settings += vector(name, path);

	__start(settings);
	}

event network_time_init()
	{
	event report_messages();
	}

event zeek_done()
	{
	__report();
	}

hook SSL::ssl_finishing(c: connection) &priority=30
	{
	# Zeek also logs when it gives up on a handshake. A certificate may yet follow then.
	if ( ! c?$leafscore )
		__settle(c, c$ssl$established);

	if ( c?$leafscore )
		c$ssl$leafscore = c$leafscore;
	}
