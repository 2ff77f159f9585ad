##! Lets every worker of a cluster remember what one of them saw at a server.

@load base/frameworks/cluster
@load ./main

module Leafscore;

export {
	## A worker saw a certificate that changes what is remembered of a server.
	global sighting: event(node: string, chain: string_vec, sni: string, server: Server, seen: time);
}

@if ( Cluster::is_enabled() )

event Leafscore::judged(c: connection, verdict: Verdict)
	{
	if ( verdict?$news )
		Cluster::publish(Cluster::manager_topic, sighting, Cluster::node, verdict$news,
		    verdict?$sni ? verdict$sni : "", server_of(c, verdict), network_time());
	}

event sighting(node: string, chain: string_vec, sni: string, server: Server, seen: time)
	{
	# Under Broker, workers reach one another only through the manager.
	if ( Cluster::local_node_type() == Cluster::MANAGER )
		Cluster::publish(Cluster::worker_topic, sighting, node, chain, sni, server, seen);
	else if ( node != Cluster::node )
		__hear_of(chain, sni, server$host, server$p, seen);
	}

@endif
