##! Reports the engine's counters as ``leafscore_*_total``.

@load base/frameworks/telemetry

module Leafscore;

global counters: table[string] of Telemetry::Counter;

hook Telemetry::sync()
	{
	for ( _, item in counts() )
		{
		if ( item$name !in counters )
			counters[item$name] = Telemetry::counter_with(Telemetry::register_counter_family(
			    Telemetry::MetricOpts($prefix="leafscore", $name=item$name, $unit="",
			    $help_text=item$meaning)));

		Telemetry::counter_set(counters[item$name], item$value);
		}
	}
