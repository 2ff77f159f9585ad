# Bare mode activates no plugin by itself.
@load-plugin Leafscore::Engine

@ifdef ( Leafscore::judged )
@load ./main
@load ./notices
@load ./cluster
@load ./telemetry
@else
@load ./missing-plugin
@endif
