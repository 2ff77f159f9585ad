##! Lets every worker of a cluster know what one of them saw at a server, and each visit
##! that its history keeps: one beacon's connections land on different workers.

@load base/frameworks/cluster
@load ./main

module Leafscore;

export {
	## A worker saw a handshake that changes what is known of a server.
	global sighted: event(node: string, sighting: string);
}

@if ( Cluster::is_enabled() )

event Leafscore::judged(c: connection, verdict: Verdict)
	{
	if ( verdict?$sighting )
		Cluster::publish(Cluster::manager_topic, sighted, Cluster::node, verdict$sighting);
	}

event sighted(node: string, sighting: string)
	{
	# Under Broker, workers reach one another only through the manager.
	if ( Cluster::local_node_type() == Cluster::MANAGER )
		Cluster::publish(Cluster::worker_topic, sighted, node, sighting);
	else if ( node != Cluster::node && ! __take_sighting(sighting) )
		Reporter::warning(fmt("leafscore: error: cannot read what %s saw; does it run another release?", node));
	}

@endif
