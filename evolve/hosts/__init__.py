"""Running inside a host: the engine that its plugin talks to, and installing that plugin."""
