# @TEST-DOC: TLS is found after STARTTLS.
#
# @TEST-EXEC: zeek -b -r "$TRACES/starttls.pcap" "$SCRIPTS" %INPUT
# @TEST-EXEC: "$COLUMNS" ssl.log id.resp_p leafscore.verdict >output
# @TEST-EXEC: "$COLUMNS" notice.log note >>output
# @TEST-EXEC: btest-diff output

@load base/protocols/smtp
