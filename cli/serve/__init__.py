"""What is served over standard input and output: the sidecar, with its front, and MCP."""
