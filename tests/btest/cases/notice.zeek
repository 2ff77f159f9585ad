# @TEST-DOC: A notice gives the score, the family, the reasons in words and the findings.
#
# @TEST-EXEC: zeek -b -r "$TRACES/notice.pcap" "$SCRIPTS" %INPUT
# @TEST-EXEC: "$COLUMNS" ssl.log leafscore.verdict >output
# @TEST-EXEC: "$COLUMNS" notice.log note n sub msg | cut -d : -f 1-3 >>output
# @TEST-EXEC: grep -q "name fields that are present but empty.*Findings: .*self-signed" notice.log
# @TEST-EXEC: btest-diff output
