//! A verdict read back from the JSON that a sensor or the collector wrote.
