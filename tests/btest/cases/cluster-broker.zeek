# @TEST-DOC: Under Broker, one worker recalls what another saw, and its notices are suppressed.
#
# @TEST-PORT: MANAGER_PORT
# @TEST-EXEC: "$CLUSTER" %INPUT >output
# @TEST-EXEC: btest-diff output

@load frameworks/cluster/backend/broker

redef Broker::default_listen_address = "127.0.0.1";
