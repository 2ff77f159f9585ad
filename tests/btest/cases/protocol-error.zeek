# @TEST-DOC: A protocol error after the certificate still gives one record, with its score.
#
# @TEST-EXEC: zeek -b -r "$TRACES/protocol-error.pcap" "$SCRIPTS" %INPUT
# @TEST-EXEC: "$COLUMNS" ssl.log leafscore.verdict >output
# @TEST-EXEC: "$COLUMNS" notice.log note >>output
# @TEST-EXEC: btest-diff output
