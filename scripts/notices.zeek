##! Notices for the servers that leafscore finds malicious or suspicious.

@load base/frameworks/notice
@load ./main

module Leafscore;

export {
	redef enum Notice::Type += {
		## A server's certificate scored :zeek:see:`Leafscore::malicious_score` or more.
		Malicious_Certificate,
		## An outside server's certificate scored :zeek:see:`Leafscore::suspicious_score` or more.
		Suspicious_Certificate,
		## An outside server is suspicious because its certificate is home-made.
		Home_Made_Outside,
		## A client keeps returning to a little-known server at a steady pace.
		Beacon,
		## A handshake passed a limit that no ordinary one reaches, and so escaped a verdict.
		Oversized_Handshake,
	};

	## The score from which :zeek:see:`Leafscore::Malicious_Certificate` is raised.
	option malicious_score = 90;

	## The score from which :zeek:see:`Leafscore::Suspicious_Certificate` is raised.
	option suspicious_score = 50;

	## Whether to raise :zeek:see:`Leafscore::Suspicious_Certificate` at all.
	option notice_suspicious = F;

	## Whether to raise :zeek:see:`Leafscore::Home_Made_Outside`.
	option notice_home_made = T;

	## Whether to raise :zeek:see:`Leafscore::Beacon`.
	option notice_beacon = T;

	## How long a notice is suppressed for one client, server, port and certificate.
	option suppress_for = 1hr;

	## How long :zeek:see:`Leafscore::Home_Made_Outside` is suppressed for one client, server and port.
	option suppress_home_made_for = 1day;

	## How long :zeek:see:`Leafscore::Beacon` is suppressed for one client and server. A server with
	## a name counts by that, whatever its address.
	option suppress_beacon_for = 1day;

	## Called before each notice. A handler that breaks vetoes it.
	global notice_policy: hook(c: connection, verdict: Verdict);
}

function raise(note: Notice::Type, c: connection, verdict: Verdict, msg: string, identifier: string,
    pause: interval)
	{
	if ( ! hook notice_policy(c, verdict) )
		return;

	local n = Notice::Info($note=note, $conn=c, $msg=msg, $identifier=identifier, $suppress_for=pause);
	if ( verdict?$certificate )
		n$sub = verdict$certificate;
	if ( verdict?$score )
		n$n = verdict$score;

	NOTICE(n);
	}

const judged_things = table(["remembered"] = "What this server last showed",
    ["handshake"] = "The hidden certificate", ["name"] = "The name that was asked for",
    ["history"] = "The client's history with this server") &default="The certificate";

function describe(verdict: Verdict): string
	{
	local is_listed_server = verdict$basis == "list" && ! verdict?$certificate;
	local text = fmt("%s scores %d", is_listed_server ? "The server" : judged_things[verdict$basis],
	    verdict$score);
	if ( verdict?$family )
		text += fmt(" (%s)", verdict$family);
	if ( verdict?$words )
		text += fmt(": %s", join_string_vec(verdict$words, "; "));
	if ( verdict?$findings )
		text += fmt(". Findings: %s", join_string_vec(verdict$findings, "; "));
	if ( verdict?$maker )
		text += fmt(". Made by %s", verdict$maker);

	return text;
	}

function has_reason(verdict: Verdict, wanted: string): bool
	{
	if ( verdict?$reasons )
		for ( _, reason in verdict$reasons )
			if ( reason == wanted )
				return T;

	return F;
	}

event Leafscore::judged(c: connection, verdict: Verdict) &priority=-5
	{
	if ( verdict?$allowed )
		return;

	if ( ! verdict?$score )
		{
		# A flood has many servers, so this is suppressed by the client.
		if ( verdict$hidden == "limit" )
			raise(Oversized_Handshake, c, verdict,
			    "The handshake passed a limit before its certificate was read", cat(c$id$orig_h), suppress_for);
		return;
		}

	if ( verdict$verdict == "benign" && verdict$score < suspicious_score && verdict$score < malicious_score )
		return;

	local server = server_of(c, verdict);
	local client = verdict$server_is_originator ? c$id$resp_h : c$id$orig_h;
	local pair = cat(client, " ", verdict?$target ? verdict$target : cat(server$host, " ", server$p));
	local shown = verdict?$certificate ? cat(pair, " ", verdict$certificate) : pair;

	if ( verdict$score >= malicious_score )
		raise(Malicious_Certificate, c, verdict, describe(verdict), shown, suppress_for);
	else if ( notice_beacon && has_reason(verdict, "beacon") )
		raise(Beacon, c, verdict, describe(verdict), cat(client, " ", verdict$server_key), suppress_beacon_for);
	else if ( notice_suspicious && verdict$score >= suspicious_score && verdict$outside )
		raise(Suspicious_Certificate, c, verdict, describe(verdict), shown, suppress_for);
	else if ( notice_home_made && has_reason(verdict, "home_made_outside") )
		raise(Home_Made_Outside, c, verdict, describe(verdict), pair, suppress_home_made_for);
	}
