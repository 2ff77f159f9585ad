# The plugin only defines a type, an event and functions. The package's scripts put them to use.
