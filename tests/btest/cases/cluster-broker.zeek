# @TEST-DOC: Under Broker, one worker recalls what another saw, does not repeat its notices,
# @TEST-DOC: and finds a beacon of which each saw half.
#
# @TEST-PORT: MANAGER_PORT
# @TEST-EXEC: "$CLUSTER" %INPUT >output
# @TEST-EXEC: btest-diff output

# Zeek 8.0 has no such script, and uses Broker unless told otherwise.
@load base/misc/version
@if ( Version::at_least("8.1") )
@load frameworks/cluster/backend/broker
@endif

redef Broker::default_listen_address = "127.0.0.1";
