# @TEST-DOC: A notice gives the score, the family and the reasons in words.
#
# @TEST-EXEC: zeek -b -r "$TRACES/notice.pcap" "$SCRIPTS" %INPUT
# @TEST-EXEC: "$COLUMNS" ssl.log leafscore.verdict >output
# @TEST-EXEC: "$COLUMNS" notice.log note n sub msg >>output
# @TEST-EXEC: btest-diff output
