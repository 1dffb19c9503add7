"""What a process needs in order to run: its options, log, signals and listening sockets."""
