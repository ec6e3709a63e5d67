//! An MCP server's handshake and lists.
