##! Notices for the certificates that leafscore finds malicious or suspicious.

@load base/frameworks/notice
@load base/utils/site
@load ./main

module Leafscore;

export {
	redef enum Notice::Type += {
		## A server's certificate scored :zeek:see:`Leafscore::malicious_score` or more.
		Malicious_Certificate,
		## An outside server's certificate scored :zeek:see:`Leafscore::suspicious_score` or more.
		Suspicious_Certificate,
		## A handshake passed a limit that no ordinary one reaches, and so escaped a verdict.
		Oversized_Handshake,
	};

	## The score from which :zeek:see:`Leafscore::Malicious_Certificate` is raised.
	option malicious_score = 90;

	## The score from which :zeek:see:`Leafscore::Suspicious_Certificate` is raised.
	option suspicious_score = 50;

	## Whether to raise :zeek:see:`Leafscore::Suspicious_Certificate` at all.
	option notice_suspicious = F;

	## How long a notice is suppressed for one server, port and certificate.
	option suppress_for = 1hr;

	## Called before each notice. A handler that breaks vetoes it.
	global notice_policy: hook(c: connection, verdict: Verdict);
}

function raise(note: Notice::Type, c: connection, verdict: Verdict, msg: string, identifier: string)
	{
	if ( ! hook notice_policy(c, verdict) )
		return;

	local n = Notice::Info($note=note, $conn=c, $msg=msg, $identifier=identifier,
	    $suppress_for=suppress_for);
	if ( verdict?$certificate )
		{
		n$sub = verdict$certificate;
		n$n = verdict$score;
		}

	NOTICE(n);
	}

function describe(verdict: Verdict): string
	{
	local text = fmt("%s scores %d",
	    verdict$basis == "remembered" ? "The certificate that this server last showed" : "The certificate",
	    verdict$score);
	if ( verdict?$family )
		text += fmt(" (%s)", verdict$family);

	return verdict?$words ? fmt("%s: %s", text, join_string_vec(verdict$words, "; ")) : text;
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
			    "The handshake passed a limit before its certificate was read", cat(c$id$orig_h));
		return;
		}

	local is_malicious = verdict$score >= malicious_score;
	if ( ! is_malicious && ! ( notice_suspicious && verdict$score >= suspicious_score ) )
		return;

	local server = server_of(c, verdict);
	if ( is_malicious || verdict$tunnelled || ! Site::is_local_addr(server$host) )
		raise(is_malicious ? Malicious_Certificate : Suspicious_Certificate, c, verdict,
		    describe(verdict), cat_sep(" ", "", server$host, server$p, verdict$certificate));
	}
