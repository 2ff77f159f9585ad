module Leafscore;

export {
	## What leafscore makes of a connection or a certificate. The plugin fills each field from
	## the engine's value of the same name.
	type Verdict: record {
		## 0 to 100. Absent when there is no certificate to judge: unseen is never benign.
		score: count &optional &log;
		## "benign", "suspicious" from 50, "malicious" from 90, or "unscored".
		verdict: string &optional &log;
		## Up to five codes, strongest first.
		reasons: vector of string &optional &log;
		## The likeliest tool or family, when there is a clear one.
		family: string &optional &log;
		## What was judged: "certificate", "handshake", "remembered" or "list".
		basis: string &optional &log;
		## The SHA-1 of the leaf that was judged.
		certificate: string &optional &log;
		## Why the server's certificate was not read.
		hidden: string &optional &log;
		## The allow-list entry that matched. No notice is raised.
		allowed: string &optional &log;
		## How unusual the connection is for this sensor, as a percentile.
		anomaly: count &optional &log;
		## The features that isolated the connection.
		anomaly_reasons: vector of string &optional &log;
		## The model's identifier.
		model: string &optional &log;
		## For a score of 50 or more: short sentences with the values, fit for a ticket.
		findings: vector of string &optional &log;
		## The ordinary program or product that clearly minted a home-made certificate.
		maker: string &optional &log;
		## The length of a hidden certificate's message, when the records give it exactly.
		certificate_bytes: count &optional &log;
		## A hidden certificate's key, such as "rsa2048", when the records give it exactly.
		certificate_key: string &optional &log;
		## The client's TLS library, where the hello or its fingerprint shows it.
		client_stack: string &optional &log;
		## The usual gap between this client's visits to a rare outside server, once they are regular.
		beacon_seconds: count &optional &log;
		## The JA3 hash of the client's first hello.
		ja3: string &optional &log;
		## The JA4 of the same hello.
		ja4: string &optional &log;

		## The server name that the client asked for.
		sni: string &optional;
		## Each of *reasons* as a phrase.
		words: vector of string &optional;
		## The server, or a tunnel's target, is in none of the site's networks.
		outside: bool &optional;
		## The server is behind an HTTP CONNECT or SOCKS proxy, which is the responder.
		tunnelled: bool &optional;
		## The TLS server is the connection's originator.
		server_is_originator: bool &optional;
		## The "host:port" that the client asked the proxy for.
		target: string &optional;
		## Opaque, and equal for the connections that the history counts as going to one server.
		server_key: string &optional;
		## What the other nodes of a cluster should hear of the connection, as opaque bytes.
		sighting: string &optional;
		## At the same times, the chain as DER, if one was shown outside a tunnel.
		news: vector of string &optional;
	};

	## One of the engine's counters.
	type Count: record {
		name: string;
		meaning: string;
		value: count;
	};

	type Counts: vector of Count;
}

redef record connection += {
	## Set as soon as the handshake is read.
	leafscore: Verdict &optional;
};
