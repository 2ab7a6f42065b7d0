"""Reading the hosts' transcripts into events."""
