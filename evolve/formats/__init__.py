"""Pure codecs between the log's messages and what providers and hosts speak."""
