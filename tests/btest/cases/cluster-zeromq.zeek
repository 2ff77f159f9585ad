# @TEST-DOC: Under ZeroMQ, one worker recalls what another saw, does not repeat its notices,
# @TEST-DOC: and finds a beacon of which each saw half.
#
# @TEST-PORT: MANAGER_PORT
# @TEST-PORT: XPUB_PORT
# @TEST-PORT: XSUB_PORT
# @TEST-EXEC: "$CLUSTER" %INPUT >output
# @TEST-EXEC: btest-diff output

@load base/misc/version
@load frameworks/cluster/backend/zeromq

@if ( Version::number < 80200 )
@load frameworks/cluster/backend/zeromq/connect
@endif

module Cluster::Backend::ZeroMQ;

const xpub = fmt("tcp://127.0.0.1:%d", port_to_count(to_port(getenv("XPUB_PORT"))));
const xsub = fmt("tcp://127.0.0.1:%d", port_to_count(to_port(getenv("XSUB_PORT"))));

redef listen_xpub_endpoint = xpub;
redef listen_xsub_endpoint = xsub;
redef connect_xpub_endpoint = xsub;
redef connect_xsub_endpoint = xpub;
