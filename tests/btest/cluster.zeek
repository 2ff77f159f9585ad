##! A manager and two workers on loopback. The second worker reads its capture once it has heard
##! all that the first one saw.

redef Log::default_rotation_interval = 0secs;
redef Log::enable_local_logging = T;
redef Cluster::retry_interval = 1sec;
redef exit_only_after_terminate = T;

global go: event();
global first_is_done: event();
global stop: event();
global workers_up = 0;
global heard = 0;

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
	Cluster::publish(Cluster::manager_topic, Cluster::node == "worker-1" ? first_is_done : stop);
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

function hear()
	{
	# The end of the sightings, and the suppression of two notices.
	if ( Cluster::node == "worker-2" && ++heard == 3 )
		event go();
	}

event first_is_done()
	{
	if ( Cluster::node == "manager" )
		Cluster::publish(Cluster::worker_topic, first_is_done);

	hear();
	}

event Notice::begin_suppression(ts: time, suppress_for: interval, note: Notice::Type,
    identifier: string) &priority=-5
	{
	hear();
	}
