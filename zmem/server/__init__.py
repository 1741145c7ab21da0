"""The server: MCP, REST and the dashboard, in one process. It needs the `server` extra."""
