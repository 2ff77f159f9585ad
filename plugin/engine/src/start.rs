//! An engine from settings by name, as the sensors give them.
