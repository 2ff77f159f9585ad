# @TEST-DOC: A gap inside the leaf leaves no score; one after it costs nothing.
#
# @TEST-EXEC: zeek -b -r "$TRACES/gap.pcap" "$SCRIPTS" %INPUT
# @TEST-EXEC: "$COLUMNS" ssl.log id.orig_p leafscore.verdict leafscore.hidden >output
# @TEST-EXEC: "$COLUMNS" notice.log id.orig_p note >>output
# @TEST-EXEC: btest-diff output
