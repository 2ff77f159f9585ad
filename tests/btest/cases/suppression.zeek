# @TEST-DOC: Three servers with a hundred connections each give three notices.
#
# @TEST-EXEC: zeek -b -r "$TRACES/suppression.pcap" "$SCRIPTS" %INPUT
# @TEST-EXEC: "$COLUMNS" ssl.log leafscore.verdict | uniq -c >output
# @TEST-EXEC: "$COLUMNS" notice.log note id.resp_h id.resp_p sub >>output
# @TEST-EXEC: btest-diff output
