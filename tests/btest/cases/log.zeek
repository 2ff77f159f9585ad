# @TEST-DOC: The verdict and the fingerprints are columns of ssl.log.
#
# @TEST-EXEC: zeek -b -r "$SAMPLE" "$SCRIPTS" %INPUT
# @TEST-EXEC: "$COLUMNS" ssl.log id.resp_h leafscore.verdict leafscore.family leafscore.basis leafscore.hidden leafscore.certificate_bytes leafscore.maker leafscore.ja3 leafscore.ja4 | uniq >output
# @TEST-EXEC: "$COLUMNS" notice.log note id.resp_h >>output
# @TEST-EXEC: btest-diff output

@load base/protocols/quic
