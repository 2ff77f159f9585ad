# @TEST-DOC: One worker sees a server's certificate. The other then recalls it, and is suppressed.
#
# @TEST-PORT: MANAGER_PORT
# @TEST-EXEC: for node in manager worker-1 worker-2; do btest-bg-run $node "CLUSTER_NODE=$node ZEEKPATH=..:$(zeek-config --zeekpath) zeek -b $(test $node = manager || echo -r $TRACES/$node.pcap) $SCRIPTS %INPUT"; done
# @TEST-EXEC: btest-bg-wait 30
# @TEST-EXEC: for node in worker-1 worker-2; do "$COLUMNS" $node/ssl.log id.orig_p leafscore.verdict leafscore.basis; done >output
# @TEST-EXEC: "$COLUMNS" worker-1/notice.log note >>output
# @TEST-EXEC: test ! -e worker-2/notice.log
# @TEST-EXEC: btest-diff output

# @TEST-START-FILE cluster-layout.zeek
redef Cluster::manager_is_logger = T;
redef Cluster::nodes = {
	["manager"] = [$node_type=Cluster::MANAGER, $ip=127.0.0.1, $p=to_port(getenv("MANAGER_PORT"))],
	["worker-1"] = [$node_type=Cluster::WORKER, $ip=127.0.0.1, $manager="manager"],
	["worker-2"] = [$node_type=Cluster::WORKER, $ip=127.0.0.1, $manager="manager"],
};
# @TEST-END-FILE

redef Broker::default_listen_address = "127.0.0.1";
redef Log::default_rotation_interval = 0secs;
redef Log::enable_local_logging = T;
redef Cluster::retry_interval = 1sec;
redef exit_only_after_terminate = T;

global go: event();
global stop: event();
global workers_up = 0;
global heard: set[string];

event zeek_init()
	{
	if ( Cluster::local_node_type() == Cluster::WORKER )
		suspend_processing();
	}

event go()
	{
	continue_processing();
	}

event Cluster::node_up(name: string, id: string)
	{
	if ( Cluster::node == "manager" && ++workers_up == 2 )
		Cluster::publish(Cluster::node_topic("worker-1"), go);
	}

event Pcap::file_done(path: string)
	{
	if ( Cluster::node == "worker-2" )
		Cluster::publish(Cluster::manager_topic, stop);
	}

event exit_now()
	{
	terminate();
	}

event stop()
	{
	if ( Cluster::node != "manager" )
		event exit_now();
	else
		{
		Cluster::publish(Cluster::worker_topic, stop);
		schedule 1sec { exit_now() };
		}
	}

function hear(what: string)
	{
	add heard[what];
	if ( Cluster::node == "worker-2" && |heard| == 2 )
		event go();
	}

event Leafscore::sighting(node: string, chain: string_vec, sni: string, server: Leafscore::Server,
    seen: time) &priority=-5
	{
	hear("sighting");
	}

event Notice::begin_suppression(ts: time, suppress_for: interval, note: Notice::Type,
    identifier: string) &priority=-5
	{
	hear("suppression");
	}
