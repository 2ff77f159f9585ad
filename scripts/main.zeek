##! Starts the leafscore engine, and adds its verdict to ssl.log.

@load base/frameworks/cluster
@load base/protocols/ssl
@load base/utils/site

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

	## The site's own files of bad certificates, keys and servers.
	const blocklist: vector of string &redef;

	## The site's own networks. Any other server is outside. When this is empty,
	## :zeek:see:`Site::local_nets` is used, and followed when it changes.
	const home_net: set[subnet] &redef;

	## A file that keeps bad servers and the anomaly models across restarts. In a cluster, each
	## node adds its name to it.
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

# Zeek counts these as private. They are set aside for examples and tests, so nobody's own
# servers are there, and the other front ends take them for outside.
const example_nets = set(192.0.2.0/24, 198.18.0.0/15, 198.51.100.0/24, 203.0.113.0/24,
    [2001:db8::]/32);

# Those of them that the site has not named as its own.
global foreign_nets: set[subnet];

function take_up_home(id: string, networks: set[subnet]): set[subnet]
	{
	local text = "";
	for ( network in networks - foreign_nets )
		text += cat(network, ",");

	if ( ! __set_home(text) )
		Reporter::warning("leafscore: error: cannot read Site::local_nets; set Leafscore::home_net");

	return networks;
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
	    ["allow-list"] = allow_list, ["blocklist"] = blocklist);
	for ( name, paths in lists )
		for ( _, path in paths )
			settings += vector(name, path);

	for ( network in home_net )
		settings += vector("home-net", cat(network));

	__start(settings);

	# Site's own zeek_init is about to add all of the private space.
	if ( Site::private_address_space_is_local )
		foreign_nets = example_nets - Site::local_nets;
	}

# Other scripts add to local_nets in their own zeek_init, which no change handler hears of.
event zeek_init() &priority=-1000
	{
	take_up_home("Site::local_nets", Site::local_nets);
	Option::set_change_handler("Site::local_nets", take_up_home, -10);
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
	# Zeek may give up on a handshake, or call it established, before the verdict is final. A
	# certificate may yet follow then, or the rest of a TLS 1.3 flight.
	if ( ! c?$leafscore && __settle(c, F) && c$ssl$established )
		{
		if ( c?$leafscore && c$leafscore?$hidden && c$leafscore$hidden == "tls13" )
			SSL::delay_log(c$ssl, "leafscore");
		else
			__settle(c, T);
		}

	if ( c?$leafscore )
		c$ssl$leafscore = c$leafscore;
	}

event Leafscore::judged(c: connection, verdict: Verdict) &priority=10
	{
	if ( c?$ssl && c$ssl?$delay_tokens )
		{
		c$ssl$leafscore = verdict;
		SSL::undelay_log(c$ssl, "leafscore");
		}
	}
